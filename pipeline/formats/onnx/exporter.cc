#include "pipeline/formats/onnx/exporter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::pipeline::onnx {
namespace {

using ssa::Opcode;

// The type of an input or an output of the model, which must have a rank.
absl::StatusOr<ir::Type> InterfaceType(ssa::Type type, std::string_view what) {
  if (type.Is(Kind::kIntTuple))
    return ir::Type::Tensor(ir::DType::kI64, ir::Shape::UnknownSizes(1));
  if (type.is_numeric() && type.shape().has_rank()) {
    return ir::Type::Tensor(type.dtype(), type.shape());
  }
  return Inexpressible(absl::StrCat(what, " of the type ", type.Brief(),
                                    ": it must be a scalar, or a tensor of known rank"));
}

}  // namespace

Exporter::Exporter(const ssa::Module& module)
    : module_(module),
      recursions_(module),
      instructions_left_(static_cast<int64_t>(module.InstructionCount()) + kMaxAddedInstructions),
      location_(module.functions[ssa::kEntry].location) {}

absl::StatusOr<ir::onnx::proto::Graph> Exporter::Run() && {
  const absl::Status status = WriteEntry();
  if (status.ok()) return std::move(graph_).Finish();
  return ir::ErrorAt(*module_.source, location_,
                     absl::StrCat("ONNX cannot express ", status.message()), "", status.code());
}

absl::StatusOr<Value> Exporter::AddInput(const std::string& name, ssa::Type type,
                                         const std::optional<ir::Literal>& default_value) {
  if (type.Is(Kind::kTuple)) {
    Values items;
    for (const ssa::Type item : type.items()) {
      const std::string item_name = absl::StrCat(name, ".", items.size());
      HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), AddInput(item_name, item, std::nullopt));
    }
    return values_.Tuple(std::move(items));
  }
  if (type.Is(Kind::kNone)) return Value{type};
  HYPHA_ASSIGN_OR_RETURN(const ir::Type declared, InterfaceType(type, "an input"));
  // Runtimes hide an input that has a default, which would surprise for a number such as a seed.
  const bool keeps_default = default_value && default_value->kind() == ir::LiteralKind::kTensor &&
                             default_value->type() == declared;
  return Value{
      type, graph_.AddInput(name, declared.dtype(), declared.shape(),
                            keeps_default ? std::optional(default_value->tensor()) : std::nullopt)};
}

absl::Status Exporter::AddOutputs(const Value& value, const std::string& name) {
  for (size_t i = 0; i < value.items.size(); ++i) {
    HYPHA_RETURN_IF_ERROR(AddOutputs(value.items[i], absl::StrCat(name, ".", i)));
  }
  if (value.type.Is(Kind::kTuple) || value.type.Is(Kind::kNone)) return absl::OkStatus();
  HYPHA_ASSIGN_OR_RETURN(const ir::Type declared, InterfaceType(value.type, "a result"));
  HYPHA_ASSIGN_OR_RETURN(const Name tensor, values_.NameOf(value));
  const bool is_named = output_count_ < module_.output_names.size();
  graph_.AddOutput(tensor, is_named ? module_.output_names[output_count_] : name, declared.dtype(),
                   declared.shape());
  ++output_count_;
  return absl::OkStatus();
}

absl::Status Exporter::WriteEntry() {
  for (const ssa::Input& input : module_.inputs) graph_.Reserve(input.name);
  for (const ir::Weight& weight : module_.weights) graph_.Reserve(weight.name);
  for (const std::string& name : module_.output_names) graph_.Reserve(name);
  const ssa::Function& entry = module_.functions[ssa::kEntry];
  Values inputs;
  for (const ssa::Input& input : module_.inputs) {
    location_ = input.location;
    const ssa::Type type = entry.block.parameters[inputs.size()].type;
    HYPHA_ASSIGN_OR_RETURN(inputs.emplace_back(), AddInput(input.name, type, input.default_value));
  }
  HYPHA_ASSIGN_OR_RETURN(Values results, WriteCall({.id = ssa::kEntry}, std::move(inputs)));
  location_ = entry.location;
  HYPHA_RETURN_IF_ERROR(
      AddOutputs(results.size() == 1 ? results.front() : values_.Tuple(results), "result"));
  return output_count_ > 0 ? absl::OkStatus() : Inexpressible("a program with no result");
}

absl::Status Exporter::Bind(std::span<const ssa::Operand> variables, Values values, Frame& frame) {
  for (size_t i = 0; i < variables.size(); ++i) {
    HYPHA_ASSIGN_OR_RETURN(frame.values[variables[i].variable],
                           values_.As(std::move(values[i]), variables[i].type));
  }
  return absl::OkStatus();
}

// Recursions and calls of closures count for nothing, since their cost shows only as they are
// written.
int64_t Exporter::LeastCost(ssa::FunctionId function, int depth) {
  if (const auto found = least_costs_.find(function); found != least_costs_.end()) {
    return found->second;
  }
  const ssa::Block& block = module_.functions[function].block;
  int64_t cost = std::ssize(block.instructions) + 1;
  for (const ssa::Instruction& call : block.instructions) {
    if (call.opcode != Opcode::kCall && call.opcode != Opcode::kBranch) continue;
    const Callee callee = Callee::Of(call);
    if (depth >= ir::kMaxNesting || recursions_.AreMutuallyRecursive(callee, callee)) continue;
    for (const ssa::FunctionId member : recursions_.Members(callee)) {
      cost = std::min<int64_t>(cost + LeastCost(member, depth + 1), INT32_MAX);
    }
  }
  return least_costs_[function] = cost;
}

absl::StatusOr<Exporter::Frame> Exporter::Enter(ssa::FunctionId function, const Values& arguments) {
  if (LeastCost(function) > instructions_left_) {
    return Inexpressible(absl::StrCat("calls, and writing these out would add more than ",
                                      kMaxAddedInstructions, " statements"));
  }
  const ssa::Block& block = module_.functions[function].block;
  instructions_left_ -= std::ssize(block.instructions) + 1;
  if (call_depth_ > ir::kMaxNesting) {
    return Inexpressible(
        absl::StrCat("calls, and these nest more than ", ir::kMaxNesting, " deep"));
  }
  Frame frame = {block, Values(block.variable_count())};
  HYPHA_RETURN_IF_ERROR(Bind(block.parameters, arguments, frame));
  return frame;
}

absl::StatusOr<Values> Exporter::ValuesOf(std::span<const ssa::Operand> operands,
                                          const Frame& frame) {
  Values values;
  for (const ssa::Operand& operand : operands) {
    HYPHA_ASSIGN_OR_RETURN(values.emplace_back(), operand.is_constant()
                                                      ? values_.OfConstant(operand.type)
                                                      : frame.values[operand.variable]);
  }
  return values;
}

absl::Status Exporter::WriteInstructions(Frame& frame, size_t begin, size_t end) {
  for (const ssa::Instruction& instruction :
       std::span(frame.block.instructions).subspan(begin, end - begin)) {
    location_ = instruction.position.location;
    HYPHA_ASSIGN_OR_RETURN(Values operands, ValuesOf(instruction.operands, frame));
    HYPHA_ASSIGN_OR_RETURN(Values results, WriteInstruction(instruction, std::move(operands)));
    HYPHA_RETURN_IF_ERROR(Bind(instruction.results, std::move(results), frame));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Exporter::WriteInstruction(const ssa::Instruction& instruction,
                                                  Values operands) {
  if (instruction.opcode == Opcode::kCheck) return operands;
  if (instruction.opcode == Opcode::kExternal) return Inexpressible("a graph that has no body");
  if (instruction.is_call()) return WriteCall(Callee::Of(instruction), std::move(operands));
  HYPHA_ASSIGN_OR_RETURN(Value result, instruction.opcode == Opcode::kClosure
                                           ? MakeClosure(instruction.target, operands)
                                           : primitives_.Write(*instruction.primitive, operands,
                                                               instruction.results[0].type));
  return Values{std::move(result)};
}

absl::StatusOr<Values> Exporter::WriteFunction(ssa::FunctionId function, const Values& arguments) {
  HYPHA_ASSIGN_OR_RETURN(Frame frame, Enter(function, arguments));
  ++call_depth_;
  HYPHA_RETURN_IF_ERROR(WriteInstructions(frame, 0, frame.block.instructions.size()));
  --call_depth_;
  return ValuesOf(frame.block.results, frame);
}

absl::StatusOr<Values> Exporter::WriteCall(Callee callee, Values operands) {
  HYPHA_ASSIGN_OR_RETURN(operands, WithPlainSelector(callee, std::move(operands)));
  if (recursions_.AreMutuallyRecursive(callee, callee)) return WriteRecursion(callee, operands);
  HYPHA_ASSIGN_OR_RETURN(const Dispatch dispatch, PlanDispatch(callee, std::move(operands)));
  return WriteTargets(dispatch, dispatch.targets);
}

absl::StatusOr<Values> Exporter::WriteTargets(const Dispatch& dispatch,
                                              std::span<const Target> targets) {
  const ssa::Types& types = recursions_.ResultTypes(dispatch.callee);
  if (targets.empty()) {
    // No closure of a fitting kind has been made, so no run gets here.
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Variable> unset, values_.NewVariables(types));
    return values_.Load(types, unset);
  }
  if (targets.size() == 1) {
    return WriteFunction(targets[0].function, ArgumentsFor(dispatch, targets[0]));
  }
  const size_t half = targets.size() / 2;
  return values_.Choose(
      GoesBefore(dispatch, targets[half]), types,
      [&] { return WriteTargets(dispatch, targets.first(half)); },
      [&] { return WriteTargets(dispatch, targets.subspan(half)); });
}

absl::Status Exporter::NoteClosureUse(bool ClosureUse::* use) {
  for (const int loop : tapes_.open_loops()) {
    ClosureUse& uses = closure_uses_[loop];
    uses.*use = true;
    if (uses.carries && uses.makes && uses.invokes) {
      return Inexpressible(
          "a loop that makes closures, carries them and calls them, as the second "
          "derivative of a loop does");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> Exporter::MakeClosure(ssa::ClosureKindId kind, const Values& captures) {
  HYPHA_RETURN_IF_ERROR(NoteClosureUse(&ClosureUse::makes));
  const auto number = static_cast<int>(sites_.size());
  Site& site = sites_.emplace_back(Site{kind});
  for (const Value& capture : captures) site.captures.push_back(tapes_.Keep(capture));
  Name name = graph_.Int(number);
  if (!tapes_.open_loops().empty()) {
    name =
        graph_.Call("Add", {graph_.Call("Mul", {tapes_.Position(), graph_.Int(kMaxSites)}), name});
  }
  return Value{.type = module_.lattice.Of(Kind::kFunction), .name = name, .site = number};
}

absl::StatusOr<Values> Exporter::WithPlainSelector(Callee callee, Values operands) {
  if (!callee.is_set) return operands;
  const ssa::CalleeSet& set = module_.callee_sets[callee.id];
  if (set.selection == ssa::Selection::kMethod) return operands;
  HYPHA_ASSIGN_OR_RETURN(const Name selector,
                         set.selection == ssa::Selection::kSwitch
                             ? values_.Condition(operands[0])
                             : values_.Position(operands[0], set.members.size()));
  operands[0] = {recursions_.OperandTypes(callee).front(), selector};
  return operands;
}

absl::StatusOr<Exporter::Dispatch> Exporter::PlanDispatch(Callee callee, Values operands) {
  Dispatch dispatch = {.callee = callee, .operands = std::move(operands)};
  const std::vector<ssa::FunctionId> members = recursions_.Members(callee);
  if (callee.is_set) dispatch.selector = dispatch.operands[0].name;
  if (!callee.is_set || module_.callee_sets[callee.id].selection != ssa::Selection::kMethod) {
    for (const ssa::FunctionId member : members) {
      dispatch.targets.push_back({member, std::ssize(dispatch.targets)});
    }
    return dispatch;
  }
  HYPHA_RETURN_IF_ERROR(NoteClosureUse(&ClosureUse::invokes));
  const std::optional<int> known = dispatch.operands[0].site;
  for (int number = known.value_or(0); number < (known ? *known + 1 : std::ssize(sites_));
       ++number) {
    const auto method = std::ranges::find(members, sites_[number].kind, [&](ssa::FunctionId id) {
      return module_.functions[id].closure_kind;
    });
    if (method != members.end()) dispatch.targets.push_back({*method, number, &sites_[number]});
  }
  dispatch.selector = graph_.Call("Mod", {dispatch.selector, graph_.Int(kMaxSites)});
  return dispatch;
}

Name Exporter::GoesBefore(const Dispatch& dispatch, const Target& middle) {
  if (module_.callee_sets[dispatch.callee.id].selection == ssa::Selection::kSwitch) {
    return dispatch.selector;
  }
  return graph_.Call("Less", {dispatch.selector, graph_.Int(middle.number)});
}

Values Exporter::ArgumentsFor(const Dispatch& dispatch, const Target& target) {
  Values arguments;
  if (target.site != nullptr) {
    const Name position = graph_.Call("Div", {dispatch.operands[0].name, graph_.Int(kMaxSites)});
    for (const Kept& capture : target.site->captures) {
      arguments.push_back(tapes_.Recall(capture, position));
    }
  }
  arguments.insert(arguments.end(), dispatch.operands.begin() + (dispatch.callee.is_set ? 1 : 0),
                   dispatch.operands.end());
  return arguments;
}

}  // namespace hypha::pipeline::onnx
