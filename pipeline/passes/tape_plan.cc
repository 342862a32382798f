#include "pipeline/passes/tape_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "ir/dim.h"
#include "pipeline/passes/editing.h"
#include "pipeline/passes/recorders.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::Instruction;
using ssa::Operand;

constexpr int kMostAttempts = 8;

// If the function's last nested call can stay a tail call, which of its own seeds it passes to
// that call's pullback.
std::optional<std::vector<int32_t>> SeedsOfTailCall(const ssa::Module& module,
                                                    const Pullback& member) {
  const ssa::Block& block = module.functions[member.forward].block;
  if (member.nested.empty() || member.nested.back().call + 2 != std::ssize(block.instructions))
    return std::nullopt;
  const Instruction& call = block.instructions[member.nested.back().call];
  const auto results = std::span(call.results).first(call.results.size() - 1);
  const auto is_result = [&](const Operand& x) { return std::ranges::count(results, x) > 0; };
  if (!std::ranges::equal(results, std::span(block.results).first(block.results.size() - 1)) ||
      std::ranges::any_of(block.instructions.back().operands, is_result)) {
    return std::nullopt;
  }
  // What the method does before it invokes that pullback will then be done afterwards.
  const ssa::Block& method = module.functions[member.backward].block;
  const auto invoke = method.instructions.begin() + member.nested.back().invoke;
  const auto can_wait = [](const Instruction& step) {
    return step.opcode == ssa::Opcode::kPrimitive && !step.may_fail &&
           step.primitive->effect == ops::Effect::kNone;
  };
  if (!std::all_of(method.instructions.begin(), invoke, can_wait)) return std::nullopt;
  const auto seeds = std::span(method.parameters).subspan(module.CaptureCount(member.backward));
  std::vector<int32_t> passed;
  for (const Operand& operand : std::span(invoke->operands).subspan(1)) {
    const auto seed = std::ranges::find(seeds, operand);
    if (seed == seeds.end()) return std::nullopt;
    passed.push_back(static_cast<int32_t>(seed - seeds.begin()));
  }
  return passed;
}

class Planner {
 public:
  Planner(const ssa::Module& module, const Recorders& recorders)
      : module_(module), recorders_(recorders), entries_(recorders.roots) {
    for (const auto& [id, recorder] : recorders.all) {
      for (const Pullback& member : recorder.members) {
        const size_t inner = member.nested.size() - (SeedsOfTailCall(module, member) ? 1 : 0);
        for (size_t i = 0; i < inner; ++i) entries_.insert(member.nested[i].callee_set);
      }
    }
  }

  std::optional<TapePlan> Run() {
    for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
      plan_ = {};
      const std::set<CalleeSetId> entries = entries_;
      for (const CalleeSetId entry : entries) GrowRegion(entry);
      if (entries_.size() > entries.size()) continue;
      const auto never_ends = [&](CalleeSetId id) { return plan_.sets[id].exits.ways.empty(); };
      if (std::ranges::any_of(entries_, never_ends)) return std::nullopt;
      FindCarried();
      KeepNeeded();
      return std::move(plan_);
    }
    return std::nullopt;
  }

 private:
  // A tail call into another region, or with other seeds than before, becomes a plain call. That
  // makes its callee an entry.
  void GrowRegion(CalleeSetId entry) {
    const Recorder& first = recorders_.all.at(entry);
    std::vector<int32_t> all_seeds(module_.callee_sets[first.methods].parameters.size());
    std::iota(all_seeds.begin(), all_seeds.end(), 0);
    plan_.sets[entry] = {&first, entry, all_seeds};
    for (std::vector<CalleeSetId> pending = {entry}; !pending.empty();) {
      const TapePlan::Set& set = plan_.sets[pending.back()];
      pending.pop_back();
      for (const Pullback& member : set.recorder->members) {
        Gate* gate = &plan_.sets[entry].exits;
        if (std::optional<std::vector<int32_t>> seeds = SeedsOfTailCall(module_, member)) {
          for (int32_t& seed : *seeds) seed = set.seeds[seed];
          const CalleeSetId next = member.nested.back().callee_set;
          if (!entries_.contains(next) && !plan_.sets.contains(next)) {
            plan_.sets[next] = {&recorders_.all.at(next), entry, *seeds};
            pending.push_back(next);
          }
          const auto found = plan_.sets.find(next);
          if (found != plan_.sets.end() && found->second.entry == entry &&
              found->second.seeds == *seeds) {
            plan_.tail_calls[member.forward] = next;
            gate = &found->second.before;
          } else {
            entries_.insert(next);
          }
        }
        gate->ways.push_back(&member);
      }
    }
    plan_.sets[entry].before.is_entry = true;
  }

  // Starts from all the values that a loop passes on, and drops those that some trip cannot derive.
  void FindCarried() {
    std::vector<std::pair<int32_t, int32_t>> edges;
    for (const auto& [forward, next] : plan_.tail_calls) {
      edges.emplace_back(module_.functions[forward].callee_set, next);
    }
    const std::set<CalleeSetId> looping = LeadingToCycles(edges);
    for (const CalleeSetId id : looping) {
      const ssa::Types& types = module_.callee_sets[id].parameters;
      for (int32_t i = 0; i < std::ssize(types); ++i) {
        if (!types[i].parts().holds_reference) plan_.sets[id].carried.push_back(i);
      }
    }
    for (std::set<CalleeSetId> pending = looping; !pending.empty();) {
      TapePlan::Set& set = plan_.sets[pending.extract(pending.begin()).value()];
      const size_t count = set.carried.size();
      for (const Pullback& member : set.recorder->members) {
        if (!looping.contains(plan_.NextOf(member))) continue;
        const std::map<int32_t, Derivation> known = plan_.DerivationsIn(module_, member);
        const ssa::Block& block = module_.functions[member.forward].block;
        std::erase_if(set.carried,
                      [&](int32_t i) { return !known.contains(block.parameters[i].variable); });
      }
      if (set.carried.size() == count) continue;
      for (const Pullback* before : set.before.ways) {
        pending.insert(module_.functions[before->forward].callee_set);
      }
    }
  }

  // Stops carrying the parameters from which no saved value is derived. An exit stores all that is
  // carried, and would otherwise keep alive a tensor that no trip needs.
  void KeepNeeded() {
    std::set<std::pair<CalleeSetId, int32_t>> needed;
    std::vector<std::pair<CalleeSetId, int32_t>> pending;
    std::map<const Pullback*, std::map<int32_t, Derivation>> derivations;
    const auto need = [&](const Pullback& member, const Operand& value) {
      const auto found = derivations[&member].find(value.variable);
      if (found == derivations[&member].end()) return;
      const auto [entry, is_new] = needed.emplace(plan_.NextOf(member), found->second.parameter);
      if (is_new) pending.push_back(*entry);
    };
    for (const auto& [id, set] : plan_.sets) {
      for (const Pullback& member : set.recorder->members) {
        derivations[&member] = plan_.DerivationsIn(module_, member);
        for (const Operand& value : member.saved) need(member, value);
      }
    }
    while (!pending.empty()) {
      const auto [id, parameter] = pending.back();
      pending.pop_back();
      for (const Pullback& member : plan_.sets[id].recorder->members) {
        need(member, module_.functions[member.forward].block.parameters[parameter]);
      }
    }
    for (auto& [id, set] : plan_.sets) {
      std::erase_if(set.carried, [&, id = id](int32_t i) { return !needed.contains({id, i}); });
    }
  }

  const ssa::Module& module_;
  const Recorders& recorders_;
  std::set<CalleeSetId> entries_;
  TapePlan plan_;
};

}  // namespace

CalleeSetId TapePlan::NextOf(const Pullback& member) const {
  const auto found = tail_calls.find(member.forward);
  return found == tail_calls.end() ? ssa::kNone : found->second;
}

const Gate& TapePlan::GateOf(const Pullback& member, CalleeSetId own) const {
  const CalleeSetId next = NextOf(member);
  return next == ssa::kNone ? sets.at(sets.at(own).entry).exits : sets.at(next).before;
}

std::map<int32_t, Derivation> TapePlan::DerivationsIn(const ssa::Module& module,
                                                      const Pullback& member) const {
  std::map<int32_t, Derivation> known;
  const CalleeSetId next = NextOf(member);
  if (next == ssa::kNone) return known;
  const std::vector<Instruction>& steps = module.functions[member.forward].block.instructions;
  const Instruction& call = steps[member.nested.back().call];
  for (const int32_t parameter : sets.at(next).carried) {
    const Operand& argument = call.operands[module.FirstArgument(call) + parameter];
    if (argument.is_constant() || argument.type != module.callee_sets[next].parameters[parameter])
      continue;
    known.try_emplace(argument.variable, Derivation{parameter});
  }
  // A counter is found from the next one. Integers wrap around, so that is always exact.
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (!IsIndexSum(*step) || step->operands[0].type != step->results[0].type) continue;
    const auto sum = known.find(step->results[0].variable);
    const ir::Dim added = step->operands[1].type.AsDim();
    if (sum == known.end() || !added.is_constant() || step->operands[0].is_constant()) continue;
    const auto amount = static_cast<uint64_t>(added.value());
    const uint64_t less = static_cast<uint64_t>(sum->second.less) +
                          (step->Calls(ssa::PrimitiveId::kAdd) ? amount : -amount);
    known.try_emplace(step->operands[0].variable,
                      Derivation{sum->second.parameter, static_cast<int64_t>(less)});
  }
  return known;
}

std::optional<TapePlan> PlanTapes(const ssa::Module& module, const Recorders& recorders) {
  return Planner(module, recorders).Run();
}

}  // namespace hypha::pipeline
