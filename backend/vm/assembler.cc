#include "backend/vm/assembler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "backend/vm/code.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

constexpr int kNone = -1;

// Each reserved register costs time at each action, so only this many are reserved.
constexpr int kMostReserved = 32;

bool IsCall(Opcode opcode) {
  return IsBranch(opcode) || opcode == Opcode::kCall || opcode == Opcode::kInvoke;
}

// The inputs that go to the first registers of a frame.
int PassedCount(const Action& action) {
  const int compared = action.opcode == Opcode::kIf ? 1 : IsBranch(action.opcode) ? 2 : 0;
  return static_cast<int>(action.inputs.size()) - compared;
}

// Stands for the start of a function, which may not be assembled yet. Link replaces it.
int32_t FunctionTarget(ssa::FunctionId function) { return ~function; }

int Append(Code& code, const Instruction& instruction, ssa::Position position) {
  code.instructions.push_back(instruction);
  code.positions.push_back(position);
  return static_cast<int>(code.instructions.size()) - 1;
}

// The registers of one frame that are in use.
class RegisterSet {
 public:
  // One past the highest.
  int top() const { return top_; }
  bool IsFree(int index) const { return index >= top_ || holes_.contains(index); }
  int FirstFree(int from) const {
    const auto hole = holes_.lower_bound(from);
    return hole != holes_.end() ? *hole : std::max(from, top_);
  }
  void Take(int index) {
    if (index < top_) holes_.erase(index);
    for (; top_ <= index; ++top_) {
      if (top_ < index) holes_.insert(top_);
    }
  }
  void Free(int index) {
    if (index + 1 < top_) {
      holes_.insert(index);
      return;
    }
    for (--top_; holes_.erase(top_ - 1) != 0;) --top_;
  }

 private:
  int top_ = 0;
  absl::btree_set<int> holes_;
};

class Assembler {
 public:
  Assembler(int variable_count, std::span<Action> actions, Code& code)
      : actions_(actions), code_(code), variables_(variable_count) {}

  void Run(int parameter_count) {
    MarkLastUses();
    PreferFinalPlaces();
    position_ = actions_.front().position;
    DefineInOrder(0, parameter_count, 0);
    for (Action& action : actions_) {
      position_ = action.position;
      const int scratch = registers_.top();
      Resolve(action.inputs);
      if (IsCall(action.opcode) || action.opcode == Opcode::kReturnFrame) {
        Transfer(action, scratch);
      } else {
        Compute(action);
      }
    }
  }

 private:
  struct Variable {
    int place = kNone;
    int preferred = kNone;
    bool is_used = false;
  };

  int Emit(const Instruction& instruction) { return Append(code_, instruction, position_); }
  int next() const { return static_cast<int>(code_.instructions.size()); }
  void Touch(int index) { code_.largest_frame = std::max(code_.largest_frame, index + 1); }

  void MarkLastUses() {
    for (auto action = actions_.rbegin(); action != actions_.rend(); ++action) {
      // A branch reads what it compares before it moves its arguments, so the arguments count as
      // the last use.
      const auto compared = action->inputs.begin() + PassedCount(*action);
      std::for_each(std::reverse_iterator(compared), action->inputs.rend(),
                    [this](Slot& input) { MarkIfLast(input); });
      std::for_each(compared, action->inputs.end(), [this](Slot& input) { MarkIfLast(input); });
    }
  }

  void MarkIfLast(Slot& input) {
    if (!IsRegister(input) || variables_[IndexOf(input)].is_used) return;
    variables_[IndexOf(input)].is_used = true;
    input |= kLastUse;
  }

  // A value that is computed where the final action wants it need not move, so a loop's trip
  // often has no moves at all. Other values keep out of those places.
  void PreferFinalPlaces() {
    const Action& last = actions_.back();
    reserved_ = PassedCount(last);
    for (int i = 0; i < reserved_; ++i) {
      if (IsRegister(last.inputs[i])) variables_[IndexOf(last.inputs[i])].preferred = i;
    }
    if (reserved_ > kMostReserved) reserved_ = 0;
  }

  void Define(int variable, int index) {
    Touch(index);
    variables_[variable].place = index;
    if (variables_[variable].is_used) {
      registers_.Take(index);
    } else {
      Emit({.opcode = Opcode::kDrop, .a = SlotAt(index)});
    }
  }

  void DefineInOrder(int first_variable, int count, int first_register) {
    for (int i = 0; i < count; ++i) Define(first_variable + i, first_register + i);
  }

  // Puts registers in the place of variables, and frees those that are at their last use.
  void Resolve(std::span<Slot> inputs) {
    for (Slot& input : inputs) {
      if (!IsRegister(input)) continue;
      const int index = variables_[IndexOf(input)].place;
      input = SlotAt(index, input & kLastUse);
      if ((input & kLastUse) != 0) registers_.Free(index);
    }
  }

  void Compute(const Action& action) {
    Instruction instruction = {action.opcode, action.tag, action.table, action.output};
    if (action.opcode >= Opcode::kPack && action.opcode <= Opcode::kGroup) {
      ListInputs(action.inputs, code_.sites[action.table]);
      if (action.opcode == Opcode::kGroup) instruction.a = code_.group_site_count++;
    } else {
      Slot* const fields[] = {&instruction.a, &instruction.b, &instruction.c};
      const Slot mask = action.opcode <= Opcode::kAssert ? ~kLastUse : ~0;
      for (size_t i = 0; i < action.inputs.size(); ++i) *fields[i] = action.inputs[i] & mask;
    }
    if (action.output_count == 0) {
      Emit(instruction);
      return;
    }
    if (action.opcode == Opcode::kPop) {
      const int first = registers_.top();
      instruction.out = SlotAt(first);
      instruction.c = action.output_count - 1;
      Emit(instruction);
      return DefineInOrder(IndexOf(action.output), action.output_count, first);
    }
    const int preferred = variables_[IndexOf(action.output)].preferred;
    const int index = preferred != kNone && registers_.IsFree(preferred)
                          ? preferred
                          : registers_.FirstFree(reserved_);
    instruction.out = SlotAt(index);
    Emit(instruction);
    Define(IndexOf(action.output), index);
  }

  void ListInputs(std::span<const Slot> inputs, Site& site) {
    site.first_input = static_cast<int32_t>(code_.inputs.size());
    site.input_count = static_cast<int32_t>(inputs.size());
    code_.inputs.insert(code_.inputs.end(), inputs.begin(), inputs.end());
    for (int i = 0; i < std::min(site.input_count, 32); ++i) {
      // A fused group reads a weight directly only to replace it.
      const bool expires = (inputs[i] & (kLastUse | kInWeights)) != 0;
      const auto is_same = [&](Slot other) { return (other | kLastUse) == (inputs[i] | kLastUse); };
      if (expires && std::ranges::count_if(inputs, is_same) == 1) site.expiring |= uint32_t{1} << i;
    }
  }

  void Transfer(const Action& action, int scratch) {
    const std::span<const Slot> passed = std::span(action.inputs).first(PassedCount(action));
    const int count = static_cast<int>(passed.size());
    const int window = registers_.top();  // Nothing is live across the last action.
    scratch = std::max(scratch, window + count);
    Touch(scratch);
    // The arms of a branch share their moves, if those leave what it compares where it is.
    const auto stays = [&](Slot compared) {
      return !IsRegister(compared) || !registers_.IsFree(IndexOf(compared));
    };
    const bool moves_first = std::ranges::all_of(std::span(action.inputs).subspan(count), stays);
    if (moves_first) MoveInParallel(passed, window, scratch);
    const auto call = [&](ssa::FunctionId callee) {
      if (!moves_first) MoveInParallel(passed, window, scratch);
      Emit({action.is_tail ? Opcode::kJump : Opcode::kCall, action.tag, callee,
            FunctionTarget(callee), SlotAt(window)});
    };
    if (action.opcode == Opcode::kCall) {
      call(action.callees[0]);
    } else if (IsBranch(action.opcode)) {
      const int branch = Emit({.opcode = action.opcode,
                               .out = next() + 1,
                               .a = action.inputs[count] & ~kLastUse,
                               .b = action.inputs.back() & ~kLastUse});
      call(action.callees[0]);
      const int skip = action.is_tail ? kNone : Emit({.opcode = Opcode::kJump});
      code_.instructions[branch].c = next();
      call(action.callees[1]);
      if (skip != kNone) code_.instructions[skip].out = next();
    } else {
      Emit({.opcode = action.is_tail ? Opcode::kTailInvoke : action.opcode,
            .tag = action.tag,
            .table = action.table,
            .a = SlotAt(window),
            .b = action.callee_set,
            .c = count - 1});
    }
    DefineInOrder(IndexOf(action.output), action.output_count, window);
  }

  void EmitMove(int to, int from) {
    Emit({.opcode = Opcode::kMove, .out = SlotAt(to), .a = SlotAt(from)});
  }

  // Sets the registers from `first` on to `sources`, as if all were read before any is written.
  // Each of those registers is free, or is a source at its last use.
  void MoveInParallel(std::span<const Slot> sources, int first, int scratch) {
    destinations_.clear();
    absl::InlinedVector<int, 8> origins(sources.size(), kNone);
    for (size_t i = 0; i < sources.size(); ++i) {
      if ((sources[i] & kLastUse) == 0) continue;
      destinations_[IndexOf(sources[i])] = first + i;
      if (IndexOf(sources[i]) != first + i) origins[i] = IndexOf(sources[i]);
    }
    // Fills a vacant register, then the one which that leaves vacant, and so on.
    const auto fill = [&](int vacant) {
      while (vacant >= first && vacant - first < std::ssize(origins) &&
             origins[vacant - first] != kNone) {
        const int origin = std::exchange(origins[vacant - first], kNone);
        EmitMove(vacant, origin);
        vacant = origin;
      }
    };
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!destinations_.contains(first + i)) fill(first + i);
    }
    for (size_t i = 0; i < sources.size(); ++i) {
      if (origins[i] == kNone) continue;
      // The moves that are left form cycles. Each is broken through the scratch register.
      EmitMove(scratch, first + i);
      origins[destinations_[first + i] - first] = scratch;
      fill(first + i);
    }
    for (size_t i = 0; i < sources.size(); ++i) {
      if ((sources[i] & kLastUse) != 0) continue;
      const auto moved =
          IsRegister(sources[i]) ? destinations_.find(IndexOf(sources[i])) : destinations_.end();
      Emit({.opcode = Opcode::kCopy,
            .out = SlotAt(first + i),
            .a = moved != destinations_.end() ? SlotAt(moved->second) : sources[i]});
    }
  }

  std::span<Action> actions_;
  Code& code_;
  absl::InlinedVector<Variable, 16> variables_;
  RegisterSet registers_;
  absl::flat_hash_map<int, int> destinations_;  // Of the registers that a transfer gives up.
  int reserved_ = 0;
  ssa::Position position_;
};

}  // namespace

int32_t AssembleStart(ssa::FunctionId function, Code& code) {
  const ssa::Position position = {code.module->functions[function].location};
  const int start =
      Append(code, {.opcode = Opcode::kCall, .table = function, .out = FunctionTarget(function)},
             position);
  Append(code, {.opcode = Opcode::kHalt}, position);
  return start;
}

void AssembleFunction(ssa::FunctionId function, int parameter_count, int variable_count,
                      std::span<Action> actions, Code& code) {
  code.function_starts[function] = static_cast<int32_t>(code.instructions.size());
  Assembler(variable_count, actions, code).Run(parameter_count);
}

void Link(Code& code) {
  for (Instruction& instruction : code.instructions) {
    const bool has_target =
        instruction.opcode == Opcode::kJump || instruction.opcode == Opcode::kCall;
    if (has_target && instruction.out < 0) instruction.out = code.function_starts[~instruction.out];
  }
  for (Instruction& instruction : code.instructions) {
    if (!IsBranch(instruction.opcode)) continue;
    for (int32_t* target : {&instruction.out, &instruction.c}) {
      const Instruction& first = code.instructions[*target];
      if (first.opcode == Opcode::kJump) *target = first.out;
    }
  }
}

}  // namespace hypha::backend::vm
