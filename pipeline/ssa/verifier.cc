#include "pipeline/ssa/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/ssa/inference.h"

namespace hypha::ssa {
namespace {

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, FunctionId id)
      : module_(module),
        id_(id),
        function_(module.functions[id]),
        location_(function_.location),
        types_(function_.block.variable_count()) {}

  absl::Status Run() {
    const Block& block = function_.block;
    const CalleeSet& callee_set = module_.callee_sets[function_.callee_set];
    if ((callee_set.selection == Selection::kMethod) != (function_.closure_kind != kNone)) {
      return Fault("a function has a kind of closure exactly when it is a method");
    }
    if (id_ == kEntry && block.results.size() != 1) return Fault("the entry must have one result");
    HYPHA_RETURN_IF_ERROR(Define(block.parameters));
    HYPHA_RETURN_IF_ERROR(Fit("parameter", block.parameters, ParametersOf(id_)));
    for (const Instruction& instruction : block.instructions) {
      location_ = instruction.position.location;
      HYPHA_RETURN_IF_ERROR(Use(instruction.operands));
      HYPHA_RETURN_IF_ERROR(Define(instruction.results));
      HYPHA_RETURN_IF_ERROR(instruction.is_call() ? VerifyCall(instruction)
                                                  : VerifyOther(instruction));
    }
    location_ = function_.location;
    HYPHA_RETURN_IF_ERROR(Use(block.results));
    HYPHA_RETURN_IF_ERROR(Fit("result", block.results, callee_set.results));
    return VerifyFusedGroups();
  }

 private:
  absl::Status Fault(std::string_view message) const {
    return ir::ErrorAt(*module_.source, location_,
                       absl::StrCat("in @", function_.name, ", ", message));
  }

  std::vector<Type> CapturesOf(ClosureKindId kind) const {
    std::vector<Type> types;
    if (kind == kNone) return types;
    for (const Capture& capture : module_.closure_kinds[kind].captures) {
      types.push_back(capture.type);
    }
    return types;
  }

  std::vector<Type> ParametersOf(FunctionId id) const {
    const Function& function = module_.functions[id];
    const Types& own = module_.callee_sets[function.callee_set].parameters;
    std::vector<Type> types = CapturesOf(function.closure_kind);
    types.insert(types.end(), own.begin(), own.end());
    return types;
  }

  absl::Status Define(std::span<const Operand> values) {
    for (const Operand& value : values) {
      if (value.is_constant() || types_[value.variable])
        return Fault("a variable is defined twice");
      types_[value.variable] = value.type;
    }
    return absl::OkStatus();
  }

  absl::Status Use(std::span<const Operand> values) const {
    for (const Operand& value : values) {
      if (!value) return Fault("an operand is missing");
      if (value.is_constant() || types_[value.variable] == value.type) continue;
      return Fault(types_[value.variable] ? "a variable is used with another type than its own"
                                          : "a variable is used before it is defined");
    }
    return absl::OkStatus();
  }

  absl::Status Fit(std::string_view noun, std::span<const Operand> values,
                   std::span<const Type> types) const {
    if (values.size() != types.size()) {
      return Fault(absl::StrCat("there should be ", ir::CountOf(std::ssize(types), noun), ", not ",
                                values.size()));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (module_.lattice.Join(values[i].type, types[i])) continue;
      return Fault(absl::StrCat(noun, " ", i, " is ", values[i].type.Brief(), ", but should be ",
                                types[i].Brief()));
    }
    return absl::OkStatus();
  }

  absl::Status VerifyCall(const Instruction& call) const {
    if (call.opcode == Opcode::kCall) {
      if (module_.functions[call.target].is_removed()) return Fault("a removed function is called");
      HYPHA_RETURN_IF_ERROR(Fit("argument", call.operands, ParametersOf(call.target)));
      return Fit("result", call.results, module_.callee_sets[module_.CalleeSetOf(call)].results);
    }
    const CalleeSet& named = module_.callee_sets[call.target];
    if (call.opcode == Opcode::kTransform) {
      if (named.pending == nullptr || named.pending->subject == kNone) {
        return Fault("a transform names a callee set that awaits none");
      }
      const auto is_operand = [&](int32_t at) { return at >= 0 && at < std::ssize(call.operands); };
      if (!std::ranges::all_of(named.pending->positions, is_operand)) {
        return Fault("a transform names a position that it does not have");
      }
      if (named.pending->calls_subject()) {
        return Fit("argument", call.operands, ParametersOf(named.pending->subject));
      }
      HYPHA_RETURN_IF_ERROR(Fit("argument", call.operands, named.parameters));
      return Fit("result", call.results, named.results);
    }
    if (call.operands.empty()) return Fault("a call lacks the operand that selects its callee");
    const Type selector = call.operands[0].type;
    const bool is_selectable =
        call.opcode == Opcode::kInvoke
            ? named.selection == Selection::kMethod && selector.Is(Kind::kFunction)
            : selector.is_numeric() &&
                  (named.selection == Selection::kLayer ||
                   (named.selection == Selection::kSwitch && named.members.size() == 2));
    if (!is_selectable) {
      return Fault(absl::StrCat(selector.Brief(), " cannot select from this callee set"));
    }
    HYPHA_RETURN_IF_ERROR(Fit("argument", std::span(call.operands).subspan(1), named.parameters));
    return Fit("result", call.results, named.results);
  }

  absl::Status VerifyOther(const Instruction& instruction) const {
    if (instruction.results.size() != 1) return Fault("only a call may lack exactly one result");
    if (instruction.opcode == Opcode::kClosure) {
      return Fit("capture", instruction.operands, CapturesOf(instruction.target));
    }
    if (instruction.opcode == Opcode::kCheck && instruction.operands.size() != 1) {
      return Fault("a check has one operand");
    }
    const ops::Primitive* primitive = instruction.primitive;
    if (primitive == nullptr || primitive->infer == nullptr) return absl::OkStatus();
    const auto plain = static_cast<size_t>(
        std::ranges::count(primitive->params, ir::ParameterKind::kPlain, &ir::Parameter::kind));
    const size_t given = instruction.operands.size();
    if (plain == primitive->params.size() ? given != plain : given < plain) {
      return Fault(absl::StrCat(primitive->name, " is not given each of its operands"));
    }
    // The rules of structural primitives describe functions and dictionaries, which are laid out as
    // tuples here. A rule that fails is no fault either, since the code may never be reached.
    if (primitive->flow == ops::Flow::kStructural) return absl::OkStatus();
    const absl::StatusOr<Type> type = InferType(module_, *primitive, instruction.operands);
    return type.ok() ? Fit("result", instruction.results, {&*type, 1}) : absl::OkStatus();
  }

  absl::Status VerifyFusedGroups() {
    const std::vector<Instruction>& instructions = function_.block.instructions;
    std::vector<int32_t> uses = function_.block.CountUses();
    std::vector<int32_t> inner;  // The variables of the open group.
    for (const Instruction& instruction : instructions) {
      if (inner.empty() && instruction.fusion == Fusion::kNone) continue;
      location_ = instruction.position.location;
      if (instruction.opcode != Opcode::kPrimitive) return Fault("only primitives can be fused");
      for (const Operand& operand : instruction.operands) {
        if (std::ranges::count(inner, operand.variable) > 0) --uses[operand.variable];
      }
      if (instruction.fusion != Fusion::kNone) {
        inner.push_back(instruction.results[0].variable);
      } else if (std::ranges::any_of(inner, [&](int32_t variable) { return uses[variable] > 0; })) {
        return Fault("a value inside a fused group is used outside it");
      } else {
        inner.clear();
      }
    }
    return inner.empty() ? absl::OkStatus() : Fault("the last instruction is fused with nothing");
  }

  const Module& module_;
  const FunctionId id_;
  const Function& function_;
  ir::Location location_;
  std::vector<Type> types_;  // By variable. Null until it is defined.
};

}  // namespace

absl::Status Verify(const Module& module) {
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    if (!module.functions[id].is_removed())
      HYPHA_RETURN_IF_ERROR(FunctionVerifier(module, id).Run());
  }
  return absl::OkStatus();
}

}  // namespace hypha::ssa
