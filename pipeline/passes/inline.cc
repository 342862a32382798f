#include "pipeline/passes/inline.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "abstract/stable_vector.h"
#include "pipeline/ssa/builder.h"

namespace hypha::pipeline {
namespace {

using ssa::FunctionId;
using ssa::Instruction;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;

// A function that is called more than once is copied if it is this small.
constexpr int64_t kSmallFunction = 24;
// Under a gradient a call costs a closure, so larger functions are copied too, until the program
// has grown by this many instructions. The budget follows the size of the program, because graphs
// that share their callees would use up any budget: each copy doubles the size of the next.
constexpr int64_t GrowthUnderGradients(size_t instructions) {
  return std::min<int64_t>(1'000 + static_cast<int64_t>(instructions), 50'000);
}

// Decides which functions are inlined wherever they are called.
class InliningPlan {
 public:
  explicit InliningPlan(const ssa::Module& module)
      : module_(module),
        uses_(module.functions.size()),
        is_arm_(module.functions.size()),
        is_differentiated_(module.functions.size()),
        is_visited_(module.functions.size()),
        is_inlined_(module.functions.size()) {
    Survey();
    for (FunctionId id = 0; id < std::ssize(module.functions); ++id) DecideCalleesFirst(id);
  }

  bool IsInlined(FunctionId id) const { return is_inlined_[id]; }
  // About how many instructions it has once its callees are inlined.
  int64_t SizeOf(FunctionId id) const { return sizes_[id]; }
  bool IsUsedOnce(FunctionId id) const { return uses_[id] == 1; }

 private:
  struct Call {
    FunctionId callee;
    int32_t size;  // Of the instruction.
  };

  // Walks the module once. It lists the direct calls, from which the rest is decided.
  void Survey() {
    std::vector<FunctionId> differentiated;
    size_t instruction_count = 0;
    sizes_.reserve(module_.functions.size());
    first_calls_.reserve(module_.functions.size() + 1);
    for (const ssa::Function& function : module_.functions) {
      first_calls_.push_back(static_cast<int32_t>(calls_.size()));
      is_checkpoint_.push_back(function.is_checkpoint);
      instruction_count += function.block.instructions.size();
      int64_t& size = sizes_.emplace_back();
      for (const Instruction& instruction : function.block.instructions) {
        const auto own_size = static_cast<int32_t>(1 + instruction.operands.size() / 8);
        size += own_size;
        if (instruction.opcode == Opcode::kCall) calls_.push_back({instruction.target, own_size});
        module_.ForEachCallee(instruction, [&](FunctionId callee) {
          ++uses_[callee];
          if (instruction.opcode == Opcode::kBranch) is_arm_[callee] = true;
          if (instruction.opcode == Opcode::kTransform) differentiated.push_back(callee);
        });
      }
    }
    first_calls_.push_back(static_cast<int32_t>(calls_.size()));
    growth_left_ = GrowthUnderGradients(instruction_count);
    MarkDifferentiated(std::move(differentiated));
  }

  void MarkDifferentiated(std::vector<FunctionId> differentiated) {
    while (!differentiated.empty()) {
      const FunctionId id = differentiated.back();
      differentiated.pop_back();
      if (is_differentiated_[id]) continue;
      is_differentiated_[id] = true;
      module_.functions.PrefetchBefore(id);
      for (const Instruction& instruction : module_.functions[id].block.instructions) {
        module_.ForEachCallee(instruction,
                              [&](FunctionId next) { differentiated.push_back(next); });
      }
    }
  }

  void DecideCalleesFirst(FunctionId root) {
    if (is_visited_[root]) return;
    is_visited_[root] = true;
    absl::InlinedVector<std::pair<FunctionId, int32_t>, 8> stack = {{root, first_calls_[root]}};
    while (!stack.empty()) {
      auto& [id, next] = stack.back();
      if (next == first_calls_[id + 1]) {
        Decide(id);
        stack.pop_back();
        continue;
      }
      const auto [callee, size] = calls_[next];
      if (!is_visited_[callee]) {
        is_visited_[callee] = true;
        stack.emplace_back(callee, first_calls_[callee]);
        continue;
      }
      if (is_inlined_[callee]) sizes_[id] += sizes_[callee] - size;
      ++next;
    }
  }

  void Decide(FunctionId id) {
    if (is_checkpoint_[id]) return;
    if (uses_[id] <= 1) {
      is_inlined_[id] = true;
    } else if (!is_arm_[id]) {  // Copying an arm would peel a trip off its loop, again and again.
      const int64_t growth = sizes_[id] * (uses_[id] - 1);
      const bool is_small = sizes_[id] <= kSmallFunction;
      is_inlined_[id] = is_small || (is_differentiated_[id] && growth <= growth_left_);
      if (is_inlined_[id] && !is_small) growth_left_ -= growth;
    }
  }

  const ssa::Module& module_;
  std::vector<int64_t> uses_;
  std::vector<bool> is_arm_;
  std::vector<bool> is_differentiated_;
  std::vector<bool> is_checkpoint_;
  std::vector<bool> is_visited_;
  std::vector<bool> is_inlined_;
  std::vector<int64_t> sizes_;  // Once a function is decided, with its callees inlined.
  std::vector<int32_t> first_calls_;
  abstract::StableVector<Call> calls_;
  int64_t growth_left_ = 0;
};

// The arm that a constant selects.
std::optional<size_t> SelectedArm(const ssa::CalleeSet& callee_set, ssa::Type selector) {
  if (!selector.constant()) return std::nullopt;
  const ir::Literal& literal = *selector.constant();
  const double number =
      selector.Is(Kind::kScalar) ? literal.AsDouble() : literal.tensor().DoubleAt(0);
  if (callee_set.selection == ssa::Selection::kSwitch) return number != 0 ? 0 : 1;
  const auto count = static_cast<double>(callee_set.members.size());
  if (number < -count || number >= count) return std::nullopt;
  return static_cast<size_t>(number < 0 ? number + count : number);
}

// Inlines top-down, so that a chain of calls of any depth is copied once.
class Inliner {
 public:
  explicit Inliner(ssa::Module& module)
      : module_(module),
        plan_(module),
        folding_(module.HasPendingTransform() ? ssa::Folding::kKeepDataFlow
                                              : ssa::Folding::kEverything),
        is_queued_(module.functions.size()),
        is_open_(module.functions.size()),
        names_(module.functions.size(), ssa::kNone) {}

  Inlined Run() {
    Queue(ssa::kEntry);
    for (size_t next = 0; next < queue_.size(); ++next) {
      module_.PrefetchOperandsAfter(queue_[next]);
      module_.functions.PrefetchBefore(queue_[next]);
      const ssa::Block& block = module_.functions[queue_[next]].block;
      if (!IsSettled(block)) {
        outcome_.has_changed = true;
        Rebuild(queue_[next]);
        continue;
      }
      for (const Instruction& instruction : block.instructions) {
        module_.ForEachCallee(instruction, [&](FunctionId callee) { Queue(callee); });
      }
    }
    return outcome_;
  }

 private:
  struct Frame {
    FunctionId function;
    bool is_copy;                 // Whether this code is also inlined elsewhere.
    ssa::CallStackId calls;       // Those that led here from the function being rebuilt.
    std::vector<Operand> values;  // By its variable.
    size_t next = 0;

    Operand Translate(const Operand& value) const {
      return value.is_constant() ? value : values[value.variable];
    }
  };

  // Whether rebuilding the block would leave it as it is, as it does most functions.
  bool IsSettled(const ssa::Block& block) {
    const auto is_foldable = [&](const Operand& value) {
      return !value.is_constant() && ssa::IsKnownWhole(value.type);
    };
    if (!block.is_simplified || std::ranges::any_of(block.parameters, is_foldable)) return false;
    is_closure_.assign(block.variable_count(), false);
    return std::ranges::none_of(block.instructions, [&](const Instruction& instruction) {
      switch (instruction.opcode) {
        case Opcode::kCall:
          if (plan_.IsInlined(instruction.target)) return true;
          break;
        case Opcode::kClosure:
          is_closure_[instruction.results[0].variable] = true;
          break;
        case Opcode::kBranch:
        case Opcode::kInvoke: {
          const Operand& selector = instruction.operands[0];
          if (selector.is_constant() || is_closure_[selector.variable]) return true;
          break;
        }
        default:
          // These go, or fold away, only once no gradient is left to take.
          if (instruction.Calls(ops::PrimitiveId::kStopGradient) ||
              instruction.Calls(ops::PrimitiveId::kWithoutGradient) ||
              (instruction.Calls(ops::PrimitiveId::kTensorToScalar) &&
               instruction.results[0].type.AsDim().is_symbolic())) {
            return true;
          }
      }
      return std::ranges::any_of(instruction.results, is_foldable);
    });
  }

  void Queue(FunctionId id) {
    if (is_queued_[id]) return;
    is_queued_[id] = true;
    queue_.push_back(id);
  }

  ssa::NameId NameOf(FunctionId id) {
    if (names_[id] == ssa::kNone) names_[id] = module_.AddName(module_.functions[id].name);
    return names_[id];
  }

  const ssa::Block& BlockOf(const Frame& frame) const {
    return module_.functions[frame.function].block;
  }

  void Open(ssa::Builder& builder, FunctionId id, std::span<const Operand> arguments, bool is_copy,
            ssa::CallStackId calls) {
    const ssa::Block& block = module_.functions[id].block;
    Frame frame = {id, is_copy, calls, std::vector<Operand>(block.variable_count())};
    for (size_t i = 0; i < arguments.size(); ++i) {
      builder.Name(arguments[i], block.names[block.parameters[i].variable]);
      frame.values[block.parameters[i].variable] = builder.Folded(arguments[i]);
    }
    is_open_[id] = true;
    frames_.push_back(std::move(frame));
  }

  // Gives the results of the instruction in progress, and moves past it.
  void Complete(ssa::Builder& builder, std::span<const Operand> results) {
    Frame& frame = frames_.back();
    const ssa::Block& block = BlockOf(frame);
    const Instruction& instruction = block.instructions[frame.next++];
    for (size_t i = 0; i < results.size(); ++i) {
      const int32_t variable = instruction.results[i].variable;
      frame.values[variable] = results[i];
      builder.Name(results[i], block.names[variable]);
    }
  }

  void Rebuild(FunctionId id) {
    ssa::Function& function = module_.functions[id];
    ssa::Builder builder(module_, folding_);
    builder.Reserve(plan_.SizeOf(id));
    std::vector<Operand> parameters = builder.NewVariables(ssa::TypesOf(function.block.parameters));
    Open(builder, id, parameters, /*is_copy=*/false, ssa::kNone);
    std::vector<Operand> results;
    while (!frames_.empty()) {
      const Frame& frame = frames_.back();
      if (frame.next < BlockOf(frame).instructions.size()) {
        Copy(builder, BlockOf(frame).instructions[frame.next]);
        continue;
      }
      results.clear();
      for (const Operand& result : BlockOf(frame).results)
        results.push_back(frame.Translate(result));
      is_open_[frame.function] = false;
      frames_.pop_back();
      if (!frames_.empty()) Complete(builder, results);
    }

    function.block = builder.Finish(parameters, results);
  }

  void Copy(ssa::Builder& builder, const Instruction& original) {
    Instruction instruction = original;
    bool is_known_better = false;
    for (Operand& operand : instruction.operands) {
      const ssa::Type before = operand.type;
      operand = frames_.back().Translate(operand);
      is_known_better |= operand.type != before;
    }
    builder.MoveTo({instruction.position.location,
                    module_.call_stacks.Join(instruction.position.calls, frames_.back().calls)});
    if (instruction.opcode == Opcode::kCheck) {
      const ssa::Type type = instruction.results[0].type;
      const Operand result = builder.AddCheck(std::move(instruction), type);
      return Complete(builder, {&result, 1});
    }
    if (instruction.opcode == Opcode::kPrimitive) {
      const ssa::Type type = instruction.results[0].type;
      const Operand result = is_known_better
                                 ? builder.AddInferringAgain(std::move(instruction), type)
                                 : builder.Add(std::move(instruction), type);
      return Complete(builder, {&result, 1});
    }
    const bool is_resolved = Resolve(builder, instruction);
    if (instruction.opcode == Opcode::kCall && !is_open_[instruction.target]) {
      const bool is_shared = frames_.back().is_copy || !plan_.IsUsedOnce(instruction.target);
      if (is_resolved ? !is_shared : plan_.IsInlined(instruction.target)) {
        return Open(builder, instruction.target, instruction.operands, is_shared,
                    module_.call_stacks.Push(NameOf(instruction.target), builder.position()));
      }
    }
    outcome_.could_do_more |= is_resolved;
    module_.ForEachCallee(instruction, [&](FunctionId callee) { Queue(callee); });
    Complete(builder, builder.EmitCall(instruction.opcode, instruction.target, instruction.operands,
                                       ssa::TypesOf(instruction.results)));
  }

  // Turns a branch or a method call into a direct call, when its callee is known.
  bool Resolve(const ssa::Builder& builder, Instruction& instruction) {
    if (instruction.opcode != Opcode::kBranch && instruction.opcode != Opcode::kInvoke)
      return false;
    const ssa::CalleeSet& callee_set = module_.callee_sets[instruction.target];
    ssa::Operands captures;
    if (instruction.opcode == Opcode::kBranch) {
      const std::optional<size_t> arm = SelectedArm(callee_set, instruction.operands[0].type);
      if (!arm) return false;
      instruction.target = callee_set.members[*arm];
    } else {
      const Instruction* closure = builder.DefinitionOf(instruction.operands[0]);
      if (closure == nullptr || closure->opcode != Opcode::kClosure) return false;
      const auto method = std::ranges::find(
          callee_set.members, closure->target,
          [&](FunctionId member) { return module_.functions[member].closure_kind; });
      if (method == callee_set.members.end()) return false;
      instruction.target = *method;
      captures = closure->operands;
    }
    captures.insert(captures.end(), instruction.operands.begin() + 1, instruction.operands.end());
    instruction.operands = std::move(captures);
    instruction.opcode = Opcode::kCall;
    return true;
  }

  ssa::Module& module_;
  const InliningPlan plan_;
  const ssa::Folding folding_;
  std::vector<FunctionId> queue_;
  std::vector<bool> is_queued_;
  std::vector<bool> is_open_;
  std::vector<ssa::NameId> names_;  // By function, once it has been inlined.
  std::vector<Frame> frames_;
  // By variable. It is a member so that its memory is used again. A vector<bool> would fill all of
  // that memory for each function, which takes quadratic time after one long function.
  std::vector<char> is_closure_;
  Inlined outcome_;
};

}  // namespace

Inlined InlineAndFold(ssa::Module& module) { return Inliner(module).Run(); }

}  // namespace hypha::pipeline
