#include "pipeline/formats/onnx/tapes.h"

#include <algorithm>

#include "ir/status_macros.h"

namespace hypha::pipeline::onnx {

absl::Status Tapes::Loop(Name limit, std::optional<Variable> goes_on,
                         absl::FunctionRef<absl::Status(Name trip)> body) {
  return graph_.Loop(limit, goes_on, [&](Name trip) {
    open_.push_back(static_cast<int>(loops_.size()));
    const LoopState& loop = loops_.emplace_back(LoopState{.depth = graph_.depth()});
    HYPHA_RETURN_IF_ERROR(body(trip));
    for (const auto& [tape, variable] : loop.tapes) {
      graph_.Set(tape, graph_.Call("SequenceInsert", {graph_.Get(tape), graph_.Get(variable)}));
    }
    if (loop.position) {
      graph_.Set(*loop.position, graph_.Call("Add", {graph_.Get(*loop.position), graph_.Int(1)}));
    }
    open_.pop_back();
    return absl::OkStatus();
  });
}

// A loop inside another goes on with its tapes each time, so this is not the number of its trip.
Name Tapes::Position() {
  LoopState& loop = loops_[open_.back()];
  if (!loop.position) loop.position = graph_.NewVariable(ir::DType::kI64, 0, 0);
  return graph_.Get(*loop.position);
}

Kept Tapes::Keep(const Value& value) {
  Kept kept = {.value = {.type = value.type, .name = value.name, .site = value.site}};
  for (const Value& item : value.items) kept.items.push_back(Keep(item));
  if (value.name == Name::kNone || graph_.DepthOf(value.name) == 0) return kept;
  const auto [dtype, rank] = ValueWriter::SlotOf(value.type);
  const Depth made_at = graph_.DepthOf(value.name);
  kept.value.name = Name::kNone;
  if (open_.empty() || made_at < loops_[open_.front()].depth) {
    kept.variable = graph_.NewVariable(dtype, rank, 0);
    graph_.SetAt(made_at, *kept.variable, value.name);
    return kept;
  }
  LoopState& loop = loops_[kept.loop = open_.back()];
  kept.variable = graph_.NewVariable(dtype, rank, loop.depth);
  kept.tape = graph_.NewSequence(dtype, 0);
  loop.tapes.emplace_back(*kept.tape, *kept.variable);
  graph_.SetAt(std::max(made_at, loop.depth), *kept.variable, value.name);
  return kept;
}

Value Tapes::Recall(const Kept& kept, Name position) {
  Value value = kept.value;
  for (const Kept& item : kept.items) value.items.push_back(Recall(item, position));
  if (kept.tape && std::ranges::count(open_, kept.loop) == 0) {
    value.name = graph_.Call("SequenceAt", {graph_.GetSettled(*kept.tape), position});
  } else if (kept.variable) {
    value.name = graph_.GetSettled(*kept.variable);
  }
  return value;
}

}  // namespace hypha::pipeline::onnx
