// Writes a recursion in which each call makes at most one more.
//
// A first loop descends: each trip runs from one header to the next, or to the end of the
// recursion. That is all that tail calls need. If functions go on after their call, as those of a
// gradient do, a second loop ascends: it takes the same trips in reverse, and runs what was left of
// each.

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/formats/onnx/exporter.h"

namespace hypha::pipeline::onnx {
namespace {

bool HoldsClosure(std::span<const ssa::Type> types) {
  return std::ranges::any_of(types, [](ssa::Type type) { return type.parts().holds_function; });
}

// The variables that a function still reads after the instruction at `position`.
std::vector<int32_t> LiveAfter(const ssa::Block& block, size_t position) {
  std::vector<bool> is_live(block.variable_count());
  const auto mark = [&](std::span<const ssa::Operand> operands, bool value) {
    for (const ssa::Operand& operand : operands) {
      if (!operand.is_constant()) is_live[operand.variable] = value;
    }
  };
  mark(block.results, true);
  for (size_t i = block.instructions.size(); i-- > position;) {
    mark(block.instructions[i].results, false);
    if (i > position) mark(block.instructions[i].operands, true);
  }
  std::vector<int32_t> live;
  for (int32_t variable = 0; variable < block.variable_count(); ++variable) {
    if (is_live[variable]) live.push_back(variable);
  }
  return live;
}

}  // namespace

class Exporter::Recursion {
 public:
  Recursion(Exporter& exporter, Callee entry, const Values& operands)
      : exporter_(exporter),
        graph_(exporter.graph_),
        values_(exporter.values_),
        recursions_(exporter.recursions_),
        entry_(entry),
        first_operands_(operands),
        headers_(recursions_.Headers(entry)),
        depth_(graph_.depth()),
        next_header_(graph_.NewVariable(ir::DType::kI64, 0, depth_)),
        goes_on_(graph_.NewVariable(ir::DType::kBool, 0, depth_ + 1)) {}

  absl::StatusOr<Values> Write() {
    bool carries_closure = false;
    for (const Header& header : headers_) {
      const std::vector<ssa::Type> types = VaryingTypes(header);
      carries_closure |= HoldsClosure(types);
      HYPHA_ASSIGN_OR_RETURN(arguments_.emplace_back(), values_.NewVariables(types));
    }
    HYPHA_RETURN_IF_ERROR(GoTo(0, first_operands_));
    const Variable last_trip = graph_.NewVariable(ir::DType::kI64, 0, depth_);
    const Variable last_position = graph_.NewVariable(ir::DType::kI64, 0, depth_);
    Ascent ascent;
    HYPHA_RETURN_IF_ERROR(exporter_.tapes_.Loop(Name::kNone, goes_on_, [&](Name trip) {
      exporter_.closure_uses_[exporter_.tapes_.open_loops().back()].carries = carries_closure;
      HYPHA_ASSIGN_OR_RETURN(ascent, DescendFromHeaders(0, headers_.size()));
      if (!ascent) return absl::OkStatus();
      graph_.Set(last_trip, trip);
      graph_.Set(last_position, exporter_.tapes_.Position());
      return absl::OkStatus();
    }));
    if (ascent) {
      const Name last = graph_.Get(last_position);
      const Name trips = graph_.Call("Add", {graph_.Get(last_trip), graph_.Int(1)});
      HYPHA_RETURN_IF_ERROR(exporter_.tapes_.Loop(trips, std::nullopt, [&](Name trip) {
        exporter_.closure_uses_[exporter_.tapes_.open_loops().back()].carries = returns_closure_;
        return ascent(graph_.Call("Sub", {last, trip}));
      }));
    }
    return LoadResults(recursions_.ResultTypes(entry_));
  }

 private:
  // Writes what is left of a trip, given that trip's position on the tapes. It finds the results of
  // the next trip in their variables, and leaves its own there. It is null if nothing is left.
  using Ascent = std::function<absl::Status(Name position)>;
  using Descent = absl::FunctionRef<absl::StatusOr<Ascent>()>;

  std::vector<ssa::Type> VaryingTypes(const Header& header) const {
    std::vector<ssa::Type> types;
    const std::vector<ssa::Type> all = recursions_.OperandTypes(header.callee);
    for (size_t i = 0; i < all.size(); ++i) {
      if (!header.invariants[i]) types.push_back(all[i]);
    }
    return types;
  }

  absl::Status GoTo(size_t header, const Values& operands) {
    Values varying;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!headers_[header].invariants[i]) varying.push_back(operands[i]);
    }
    if (headers_.size() > 1) graph_.Set(next_header_, graph_.Int(static_cast<int64_t>(header)));
    return values_.Store(varying, VaryingTypes(headers_[header]), arguments_[header]);
  }

  // Results that are held alike share their variables, so a tail call has nothing to copy.
  absl::StatusOr<std::span<const Variable>> ResultVariables(std::span<const ssa::Type> types) {
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Slot> slots, values_.SlotsOf(types));
    returns_closure_ |= HoldsClosure(types);
    std::vector<Variable>& variables = results_[slots];
    for (const auto [dtype, rank] : std::span(slots).subspan(variables.size())) {
      variables.push_back(graph_.NewVariable(dtype, rank, depth_));
    }
    return variables;
  }

  absl::Status StoreResults(const Values& results, std::span<const ssa::Type> types) {
    HYPHA_ASSIGN_OR_RETURN(const auto variables, ResultVariables(types));
    return values_.Store(results, types, variables);
  }

  absl::StatusOr<Values> LoadResults(std::span<const ssa::Type> types) {
    HYPHA_ASSIGN_OR_RETURN(const auto variables, ResultVariables(types));
    return values_.Load(types, variables);
  }

  // A value from outside of the first loop is still there for the second.
  Kept Keep(const Value& value) {
    if (value.name != Name::kNone && graph_.DepthOf(value.name) > depth_) {
      return exporter_.tapes_.Keep(value);
    }
    Kept kept = {.value = {.type = value.type, .name = value.name, .site = value.site}};
    for (const Value& item : value.items) kept.items.push_back(Keep(item));
    return kept;
  }

  absl::StatusOr<Ascent> Fork(Name condition, Descent on_true, Descent on_false) {
    Ascent ascents[2];
    const auto descend = [](Descent descent, Ascent& ascent) -> absl::Status {
      HYPHA_ASSIGN_OR_RETURN(ascent, descent());
      return absl::OkStatus();
    };
    HYPHA_RETURN_IF_ERROR(graph_.If(
        condition, [&] { return descend(on_true, ascents[0]); },
        [&] { return descend(on_false, ascents[1]); }));
    if (!ascents[0] && !ascents[1]) return Ascent();
    const Kept kept = Keep({exporter_.module_.lattice.Scalar(ir::DType::kBool), condition});
    return
        [this, kept, first = std::move(ascents[0]), second = std::move(ascents[1])](Name position) {
          return graph_.If(
              exporter_.tapes_.Recall(kept, position).name,
              [&] { return first ? first(position) : absl::OkStatus(); },
              [&] { return second ? second(position) : absl::OkStatus(); });
        };
  }

  absl::StatusOr<Ascent> DescendFromHeaders(size_t begin, size_t end) {
    if (end - begin > 1) {
      const size_t middle = (begin + end) / 2;
      return Fork(
          graph_.Call("Less", {graph_.Get(next_header_), graph_.Int(static_cast<int64_t>(middle))}),
          [&] { return DescendFromHeaders(begin, middle); },
          [&] { return DescendFromHeaders(middle, end); });
    }
    const Header& header = headers_[begin];
    HYPHA_ASSIGN_OR_RETURN(const Values varying,
                           values_.Load(VaryingTypes(header), arguments_[begin]));
    Values operands;
    auto next = varying.begin();
    for (const std::optional<size_t> first : header.invariants) {
      operands.push_back(first ? first_operands_[*first] : *next++);
    }
    return DescendInto(header.callee, std::move(operands));
  }

  absl::StatusOr<Ascent> DescendInto(Callee callee, Values operands) {
    HYPHA_ASSIGN_OR_RETURN(const Dispatch dispatch,
                           exporter_.PlanDispatch(callee, std::move(operands)));
    return DescendIntoTargets(dispatch, dispatch.targets);
  }

  absl::StatusOr<Ascent> DescendIntoTargets(const Dispatch& dispatch,
                                            std::span<const Target> targets) {
    if (targets.empty()) return Ascent();
    if (targets.size() == 1) {
      return DescendIntoFunction(targets[0].function, exporter_.ArgumentsFor(dispatch, targets[0]));
    }
    const size_t half = targets.size() / 2;
    return Fork(
        exporter_.GoesBefore(dispatch, targets[half]),
        [&] { return DescendIntoTargets(dispatch, targets.first(half)); },
        [&] { return DescendIntoTargets(dispatch, targets.subspan(half)); });
  }

  absl::StatusOr<Ascent> DescendByCall(const ssa::Instruction& call, const Frame& frame) {
    const Callee callee = Callee::Of(call);
    exporter_.location_ = call.position.location;
    HYPHA_ASSIGN_OR_RETURN(Values operands, exporter_.ValuesOf(call.operands, frame));
    HYPHA_ASSIGN_OR_RETURN(operands, exporter_.WithPlainSelector(callee, std::move(operands)));
    const auto header = std::ranges::find(headers_, callee, &Header::callee);
    if (header == headers_.end()) return DescendInto(callee, std::move(operands));
    graph_.Set(goes_on_, graph_.Constant(ir::Literal::Bool(true)));
    HYPHA_RETURN_IF_ERROR(GoTo(header - headers_.begin(), operands));
    return Ascent();
  }

  absl::StatusOr<Ascent> DescendIntoFunction(ssa::FunctionId id, const Values& arguments) {
    const ssa::Function& function = exporter_.module_.functions[id];
    const ssa::Block& block = function.block;
    const ssa::Types& types = recursions_.ResultTypes({.id = id});
    const std::vector<size_t> calls = recursions_.RecursiveCalls(id, entry_);
    if (calls.empty()) {
      HYPHA_ASSIGN_OR_RETURN(const Values results, exporter_.WriteFunction(id, arguments));
      HYPHA_RETURN_IF_ERROR(StoreResults(results, types));
      return Ascent();
    }
    if (calls.size() > 1) {
      exporter_.location_ = block.instructions[calls[1]].position.location;
      return Inexpressible(absl::StrCat("general recursion, and ",
                                        ir::SpellName('@', function.name),
                                        " recurses more than once in one call"));
    }
    const ssa::Instruction& call = block.instructions[calls[0]];
    const ssa::Types& inner_types = recursions_.ResultTypes(Callee::Of(call));
    HYPHA_ASSIGN_OR_RETURN(Frame frame, exporter_.Enter(id, arguments));
    ++exporter_.call_depth_;
    HYPHA_RETURN_IF_ERROR(exporter_.WriteInstructions(frame, 0, calls[0]));
    HYPHA_ASSIGN_OR_RETURN(Ascent inner, DescendByCall(call, frame));
    --exporter_.call_depth_;
    const auto is_held_alike = [](ssa::Type a, ssa::Type b) {
      return a == b || (a.is_numeric() && b.is_numeric() && !a.constant() && !b.constant() &&
                        ValueWriter::SlotOf(a) == ValueWriter::SlotOf(b));
    };
    if (&call == &block.instructions.back() && std::ranges::equal(call.results, block.results) &&
        std::ranges::equal(types, inner_types, is_held_alike)) {
      return inner;
    }
    std::vector<std::pair<int32_t, Kept>> kept;
    for (const int32_t variable : LiveAfter(block, calls[0])) {
      kept.emplace_back(variable, Keep(frame.values[variable]));
    }
    return [this, &block, &types, &inner_types, at = calls[0], kept = std::move(kept),
            inner = std::move(inner)](Name position) -> absl::Status {
      if (inner) HYPHA_RETURN_IF_ERROR(inner(position));
      Frame later = {block, Values(block.variable_count())};
      for (const auto& [variable, value] : kept) {
        later.values[variable] = exporter_.tapes_.Recall(value, position);
      }
      HYPHA_ASSIGN_OR_RETURN(Values results, LoadResults(inner_types));
      HYPHA_RETURN_IF_ERROR(
          exporter_.Bind(block.instructions[at].results, std::move(results), later));
      HYPHA_RETURN_IF_ERROR(exporter_.WriteInstructions(later, at + 1, block.instructions.size()));
      HYPHA_ASSIGN_OR_RETURN(results, exporter_.ValuesOf(block.results, later));
      return StoreResults(results, types);
    };
  }

  Exporter& exporter_;
  GraphBuilder& graph_;
  ValueWriter& values_;
  const Recursions& recursions_;
  const Callee entry_;
  const Values& first_operands_;
  const std::vector<Header> headers_;
  const Depth depth_;  // Of the graph that holds the loops.
  const Variable next_header_;
  const Variable goes_on_;                        // It is false until a trip sets it.
  std::vector<std::vector<Variable>> arguments_;  // By header.
  std::map<std::vector<Slot>, std::vector<Variable>> results_;
  bool returns_closure_ = false;
};

absl::StatusOr<Values> Exporter::WriteRecursion(Callee entry, const Values& operands) {
  return Recursion(*this, entry, operands).Write();
}

}  // namespace hypha::pipeline::onnx
