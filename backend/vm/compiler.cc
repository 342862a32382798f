#include "backend/vm/compiler.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/calls.h"
#include "backend/vm/conditions.h"
#include "backend/vm/elements.h"
#include "backend/vm/function_emitter.h"
#include "backend/vm/groups.h"
#include "backend/vm/printer.h"
#include "backend/vm/scalars.h"
#include "backend/vm/size_uses.h"
#include "glog/logging.h"
#include "ir/dim.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ops/linalg/signatures.h"
#include "pipeline/ssa/tape.h"

namespace hypha::backend::vm {
namespace {

using ops::PrimitiveId;

class Compiler {
 public:
  Compiler(const KernelRegistry& kernels, Code& code)
      : module_(*code.module), code_(code), emitter_(kernels, code), size_uses_(emitter_) {}

  absl::Status Run() {
    AssembleStart(ssa::kEntry, code_);
    for (ssa::FunctionId id = 0; id < std::ssize(module_.functions); ++id) {
      module_.PrefetchOperandsAfter(id);
      if (module_.functions[id].is_removed()) continue;
      emitter_.StartFunction(id);
      HYPHA_RETURN_IF_ERROR(CompileBlock(id));
      emitter_.FinishFunction();
    }
    Link(code_);
    VLOG(3) << "code of the virtual machine:\n" << Print(code_);
    return absl::OkStatus();
  }

 private:
  absl::Status CompileBlock(ssa::FunctionId id) {
    const ssa::Function& function = module_.functions[id];
    const std::span<const ssa::Instruction> instructions = function.block.instructions;
    popped_.clear();
    calls_.Start(function.block);
    conditions_.Survey(function.block);
    elements_.Survey(function.block);
    const std::vector<SizeUses::Handover> handovers = size_uses_.HandoversIn(id);
    auto handover = handovers.begin();
    for (size_t first = 0, end = 1; first < instructions.size(); first = end++) {
      while (instructions[end - 1].fusion != ssa::Fusion::kNone) ++end;
      const ssa::Instruction& last = instructions[end - 1];
      // A value that is defined inside a fused group has no other use, so it is never among these.
      for (; handover != handovers.end() && handover->instruction < end; ++handover) {
        emitter_.StandInFor(handover->tensor, last.position);
      }
      if (end - first > 1 || ssa::IsWeightUpdate(last)) {
        emitter_.Define(last.results[0], groups_.Select(instructions.subspan(first, end - first)));
      } else if (const absl::Status failure = CertainFailure(last); !failure.ok()) {
        emitter_.Add({Opcode::kFail, {}, last.position, AddTo(code_.failures, failure)}, 0);
        for (const ssa::Operand& result : last.results) emitter_.Define(result, none_);
      } else if (last.opcode == ssa::Opcode::kCall && module_.functions[last.target].is_memoized) {
        emitter_.Define(last.results[0], CompileRecall(last));
      } else if (last.is_call()) {
        if (calls_.SelectCall(first)) return absl::OkStatus();
      } else if (conditions_.DeferredComparison(last.results[0]) == nullptr &&
                 !elements_.Select(last)) {
        const absl::StatusOr<Slot> slot = CompileValue(last);
        if (!slot.ok()) return Placed(slot.status(), *module_.source, last.position.location);
        emitter_.Define(last.results[0], *slot);
      }
    }
    const std::span<const ssa::Operand> results = function.block.results;
    emitter_.Add(Passing(results.size() == 1 ? Opcode::kReturn : Opcode::kReturnFrame, results,
                         {function.location}, /*is_deferrable=*/true),
                 /*output_count=*/0);
    return absl::OkStatus();
  }

  Slot CompileRecall(const ssa::Instruction& call) {
    Memo memo = {AssembleStart(call.target, code_)};
    for (const ssa::Instruction& step : module_.functions[call.target].block.instructions) {
      if (step.Calls(PrimitiveId::kLoad)) memo.weights.push_back(step.operands[0].type.identity());
      memo.is_optional |= step.Calls(ops::kPackColumnsName);
    }
    return emitter_.Add({Opcode::kRecall, {}, call.position, AddTo(code_.memos, std::move(memo))});
  }

  // Why a call cannot be made. That is an error only for a run that gets there.
  absl::Status CertainFailure(const ssa::Instruction& call) const {
    if (call.opcode == ssa::Opcode::kExternal && call.target != ssa::kNone) {
      return NoBody(module_.externals[call.target].name);
    }
    if (call.opcode == ssa::Opcode::kExternal ||
        (call.opcode == ssa::Opcode::kInvoke && module_.callee_sets[call.target].members.empty())) {
      return NoMethod();
    }
    return absl::OkStatus();
  }

  Action Passing(Opcode opcode, std::span<const ssa::Operand> operands, ssa::Position position,
                 bool is_deferrable = false) {
    Action action = {.opcode = opcode, .position = position};
    for (const ssa::Operand& operand : operands) {
      action.inputs.push_back(is_deferrable ? emitter_.DeferrableSlotOf(operand, position)
                                            : emitter_.SlotOf(operand, position));
    }
    return action;
  }

  absl::StatusOr<Slot> CompileValue(const ssa::Instruction& instruction) {
    if (instruction.opcode == ssa::Opcode::kClosure) return calls_.SelectClosure(instruction);
    if (instruction.opcode == ssa::Opcode::kCheck) {
      return Checked(emitter_.SlotOf(instruction.operands[0], instruction.position), instruction);
    }
    if (instruction.Calls(PrimitiveId::kRequires)) return CompileRequirement(instruction);
    if (instruction.Calls(ssa::kRecordName)) return CompileOnTape(Opcode::kRecord, instruction);
    if (instruction.Calls(ssa::kRecordedName)) return CompileOnTape(Opcode::kRecorded, instruction);
    if (instruction.Calls(ssa::kStandInName)) return CompileOnTape(Opcode::kZerosOf, instruction);
    if (instruction.Calls(ssa::kPushName)) return CompileOnTape(Opcode::kPush, instruction);
    if (instruction.Calls(ssa::kPopName)) return CompileOnTape(Opcode::kPop, instruction);
    if (IsScalarWork(emitter_, instruction)) {
      return SelectScalarWork(emitter_, instruction,
                              conditions_.DeferredComparison(instruction.operands[0]));
    }
    const Callee& callee = emitter_.CalleeOf(*instruction.primitive);
    if (callee.builtin != nullptr) return CompileBuiltin(instruction, callee);
    if (callee.elementwise != nullptr || callee.kernel != nullptr) {
      return groups_.Select({&instruction, 1});
    }
    return Attributed(NoKernel(), instruction.primitive->name);
  }

  Slot CompileOnTape(Opcode opcode, const ssa::Instruction& instruction) {
    Action action = Passing(opcode, instruction.operands, instruction.position);
    const auto [type, variable] = instruction.results[0];
    if (type.is_numeric()) {
      action.tag = TagOf(type.Is(ssa::Kind::kScalar) ? Kind::kScalar
                         : ssa::IsNumber(type)       ? Kind::kRankZero
                                                     : Kind::kTensor,
                         type.dtype());
    }
    if (opcode != Opcode::kZerosOf) action.table = AddTo(code_.sites, {});
    if (opcode != Opcode::kPop) return emitter_.Add(std::move(action));
    popped_.insert(variable);
    return emitter_.Add(std::move(action), static_cast<int>(type.item_count()));
  }

  // Checks that the value in `slot` has the type of an instruction's result.
  Slot Checked(Slot slot, const ssa::Instruction& instruction) {
    TypedName wanted = {
        instruction.target == ssa::kNone ? "this value" : module_.names[instruction.target],
        instruction.results[0].type.type(), instruction.position.location};
    emitter_.Add(
        {Opcode::kCheck, {slot}, instruction.position, AddTo(code_.checks, std::move(wanted))},
        /*output_count=*/0);
    return slot;
  }

  absl::StatusOr<Slot> CompileRequirement(const ssa::Instruction& instruction) {
    HYPHA_ASSIGN_OR_RETURN(ir::SizeCondition condition,
                           ir::ParseCondition(instruction.operands[0].type.constant()->text()));
    emitter_.Add(
        {Opcode::kRequire, {}, instruction.position, AddTo(code_.conditions, std::move(condition))},
        /*output_count=*/0);
    return none_;
  }

  Slot CompileBuiltin(const ssa::Instruction& instruction, const Callee& callee) {
    const std::span<const ssa::Operand> operands = instruction.operands;
    if (callee.builtin->run == First) return emitter_.SlotOf(operands[0], instruction.position);
    if (instruction.Calls(PrimitiveId::kLoad)) {
      return emitter_.Add(Passing(Opcode::kLoad, operands.first(1), instruction.position));
    }
    if (const std::optional<int32_t> item = KnownItem(instruction)) {
      if (popped_.contains(operands[0].variable))
        return emitter_.SlotOf(operands[0], instruction.position) + SlotAt(*item);
      Action action = Passing(Opcode::kItem, operands.first(1), instruction.position);
      action.table = *item;
      return emitter_.Add(std::move(action));
    }
    if (instruction.Calls(PrimitiveId::kMakeRefKey)) {
      // The name was not folded, so it may be that of any weight.
      code_.signature.needs_weight.assign(module_.weights.size(), true);
    }
    const TensorUse use = callee.builtin->tensor_use;
    Action action =
        use == TensorUse::kSizes
            ? Action{Opcode::kBuiltin,
                     {emitter_.SizesOf(operands[0], instruction.position)},
                     instruction.position}
            : Passing(Opcode::kBuiltin, operands, instruction.position, use == TensorUse::kPassOn);
    action.table = AddTo(code_.sites, {&callee});
    if (instruction.Calls(PrimitiveId::kMakeTuple)) {
      action.opcode = Opcode::kPack;
      action.tag = TagOf(Kind::kTuple);
    }
    const Slot result = emitter_.Add(std::move(action));
    // The type of an env does not say what the env holds.
    return instruction.Calls(PrimitiveId::kEnvGetItem) ? Checked(result, instruction) : result;
  }

  const ssa::Module& module_;
  Code& code_;
  FunctionEmitter emitter_;
  GroupSelector groups_{emitter_};
  ElementSelector elements_{emitter_};
  const SizeUses size_uses_;
  Conditions conditions_{emitter_};
  CallSelector calls_{emitter_, size_uses_, conditions_};
  // The tuples that a Pop gives are never made. Their items are set one after another.
  absl::flat_hash_set<int32_t> popped_;
  const Slot none_ = emitter_.Constant(Value());
};

}  // namespace

absl::Status Compile(const ssa::Module& module, const KernelRegistry& kernels, Code& code) {
  const ssa::Function& entry = module.functions[ssa::kEntry];
  code.module = &module;
  code.function_starts.resize(module.functions.size());
  // Growing a long list would hold it in memory twice for a moment, so ample room is reserved. The
  // part that stays unused is never touched, and takes no pages.
  const size_t count = module.InstructionCount();
  code.instructions.reserve(3 * count);
  code.positions.reserve(3 * count);
  code.sites.reserve(count);
  code.signature = {entry.name, entry.location};
  code.signature.needs_weight.resize(module.weights.size());
  for (size_t i = 0; i < module.inputs.size(); ++i) {
    code.signature.inputs.push_back({absl::StrCat("%", module.inputs[i].name),
                                     entry.block.parameters[i].type.type(),
                                     module.inputs[i].location});
  }
  return Compiler(kernels, code).Run();
}

ssa::FusionTraits FusionTraitsOf(const ops::Primitive& primitive, const KernelRegistry& kernels) {
  const Callee callee = FindCallee(primitive, kernels);
  if (callee.elementwise != nullptr) return {.is_elementwise = true};
  if (callee.kernel == nullptr) return {.may_skip_elements = true};
  return {.takes_epilogue = callee.kernel->takes_epilogue,
          .accumulates = callee.kernel->accumulates,
          .may_skip_elements = callee.kernel->sparse || callee.kernel->starts_from ||
                               callee.kernel->tensor_use == TensorUse::kPassOn};
}

}  // namespace hypha::backend::vm
