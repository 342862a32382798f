#include "pipeline/formats/onnx/recursions.h"

#include <algorithm>
#include <set>
#include <utility>

namespace hypha::pipeline::onnx {

// This is Kosaraju's algorithm: each walk against the calls, in this order, covers one component.
Recursions::Recursions(const ssa::Module& module) : module_(module) {
  std::vector<Callee> order = Walk({.id = ssa::kEntry}, nullptr);
  std::multimap<Callee, Callee> callers;
  for (const Callee caller : order) {
    for (const Callee callee : Successors(caller)) callers.emplace(callee, caller);
  }
  std::map<Callee, Callee> roots;
  std::ranges::reverse(order);
  for (const Callee root : order) {
    if (!roots.emplace(root, root).second) continue;
    for (std::vector<Callee> pending = {root}; !pending.empty();) {
      const Callee callee = pending.back();
      pending.pop_back();
      for (auto [edge, end] = callers.equal_range(callee); edge != end; ++edge) {
        if (roots.emplace(edge->second, root).second) pending.push_back(edge->second);
        if (roots[edge->second] == root) components_[callee] = root;
      }
    }
  }
}

std::vector<ssa::FunctionId> Recursions::Members(Callee callee) const {
  if (!callee.is_set) return {callee.id};
  const auto& members = module_.callee_sets[callee.id].members;
  return {members.begin(), members.end()};
}

std::vector<ssa::Type> Recursions::OperandTypes(Callee callee) const {
  if (!callee.is_set) {
    const ssa::Types types = ssa::TypesOf(module_.functions[callee.id].block.parameters);
    return {types.begin(), types.end()};
  }
  const ssa::CalleeSet& set = module_.callee_sets[callee.id];
  std::vector<ssa::Type> types = {
      set.selection == ssa::Selection::kMethod
          ? module_.lattice.Of(ssa::Kind::kFunction)
          : module_.lattice.Scalar(set.selection == ssa::Selection::kSwitch ? ir::DType::kBool
                                                                            : ir::DType::kI64)};
  types.insert(types.end(), set.parameters.begin(), set.parameters.end());
  return types;
}

const ssa::Types& Recursions::ResultTypes(Callee callee) const {
  return module_.callee_sets[callee.is_set ? callee.id : module_.functions[callee.id].callee_set]
      .results;
}

std::vector<Callee> Recursions::Successors(Callee callee) const {
  std::vector<Callee> successors;
  for (const ssa::FunctionId member : Members(callee)) {
    for (const ssa::Instruction& instruction : module_.functions[member].block.instructions) {
      if (instruction.is_call()) successors.push_back(Callee::Of(instruction));
    }
  }
  return successors;
}

bool Recursions::AreMutuallyRecursive(Callee a, Callee b) const {
  return components_.contains(a) && components_.contains(b) &&
         components_.at(a) == components_.at(b);
}

std::vector<size_t> Recursions::RecursiveCalls(ssa::FunctionId function, Callee entry) const {
  const std::vector<ssa::Instruction>& instructions =
      module_.functions[function].block.instructions;
  std::vector<size_t> positions;
  for (size_t i = 0; i < instructions.size(); ++i) {
    if (instructions[i].is_call() && AreMutuallyRecursive(Callee::Of(instructions[i]), entry)) {
      positions.push_back(i);
    }
  }
  return positions;
}

std::vector<Callee> Recursions::Walk(Callee start, std::vector<Callee>* cycle_heads) const {
  std::vector<Callee> left;
  std::map<Callee, bool> is_open = {{start, true}};
  std::vector<std::pair<Callee, std::vector<Callee>>> stack = {{start, Successors(start)}};
  while (!stack.empty()) {
    auto& [callee, successors] = stack.back();
    if (successors.empty()) {
      is_open[callee] = false;
      left.push_back(callee);
      stack.pop_back();
      continue;
    }
    const Callee next = successors.back();
    successors.pop_back();
    if (cycle_heads != nullptr && !AreMutuallyRecursive(next, start)) continue;
    if (is_open.emplace(next, true).second) {
      stack.emplace_back(next, Successors(next));
    } else if (cycle_heads != nullptr && is_open[next] &&
               std::ranges::count(*cycle_heads, next) == 0) {
      cycle_heads->push_back(next);
    }
  }
  return left;
}

// The invariants are found as in constant propagation, with the first call's operands as constants.
std::vector<Header> Recursions::Headers(Callee entry) const {
  using Origins = std::vector<std::optional<size_t>>;
  std::map<Callee, Origins> origins;
  for (size_t i = 0; i < OperandTypes(entry).size(); ++i) origins[entry].emplace_back(i);
  for (std::set<Callee> pending = {entry}; !pending.empty();) {
    const Callee callee = pending.extract(pending.begin()).value();
    for (const ssa::FunctionId member : Members(callee)) {
      const ssa::Block& block = module_.functions[member].block;
      const Origins& given = origins[callee];
      // The arguments come last, after the operand that chooses or the captures that it holds.
      Origins of_variable(block.variable_count());
      for (size_t back = 1; back + (callee.is_set ? 1 : 0) <= given.size(); ++back) {
        of_variable[block.parameters[block.parameters.size() - back].variable] =
            given[given.size() - back];
      }
      for (const size_t position : RecursiveCalls(member, entry)) {
        const ssa::Instruction& call = block.instructions[position];
        Origins passed;
        for (const ssa::Operand& operand : call.operands) {
          passed.push_back(operand.is_constant() ? std::nullopt : of_variable[operand.variable]);
        }
        const auto [known, is_new] = origins.emplace(Callee::Of(call), passed);
        for (size_t i = 0; i < passed.size(); ++i) {
          if (passed[i] != known->second[i]) passed[i].reset();
        }
        if (std::exchange(known->second, passed) != passed || is_new) pending.insert(known->first);
      }
    }
  }
  std::vector<Callee> heads = {entry};
  Walk(entry, &heads);
  std::vector<Header> headers;
  for (const Callee head : heads) headers.push_back({head, origins[head]});
  return headers;
}

}  // namespace hypha::pipeline::onnx
