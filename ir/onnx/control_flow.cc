#include "ir/onnx/control_flow.h"

#include <cstddef>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hypha::ir::onnx {
namespace {

Operands Joined(Operands first, const Operands& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Operands Part(const Operands& all, size_t begin, size_t count) {
  const auto first = all.begin() + static_cast<ptrdiff_t>(begin);
  return {first, first + static_cast<ptrdiff_t>(count)};
}

Operand Branch(const Site& site, Operand condition, Operand on_true, Operand on_false) {
  return site.Call(site.Call("Switch", {condition, on_true, on_false}), {});
}

// A loop that carries some values from trip to trip, and stacks others.
struct Recurrence {
  Operand limit;      // A scalar, or `none`.
  Operand condition;  // A scalar.
  Operands initial;
  size_t stack_count = 0;
  // From the number of the trip, the condition and the carried values, gives the next condition,
  // the next carried values and an item for each stack.
  std::function<Operands(const Site&, Operand, Operand, const Operands&)> trip;
  // Gives a pair (dtype, shape) for the items of each stack. It runs only if no trip does.
  std::function<Operands(const Site&)> item_types;
};

// Appends one trip, and the call of `loop` for those that follow.
void WriteTrip(const Site& site, const Recurrence& recurrence, Operand loop, Operand counter,
               Operand condition, const Operands& carried, const Operands& stacks) {
  Operands next = recurrence.trip(site, counter, condition, carried);
  for (size_t i = 0; i < recurrence.stack_count; ++i) {
    Operand& item = next[1 + carried.size() + i];
    item = site.Call("onnx.Loop.append", {stacks[i], item});
  }
  site.Return(site.Call(loop, Joined({site.Call("Add", {counter, site.Int(1)})}, next)));
}

// A graph that takes the number of the trip, the condition, the carried values and the stacks.
Operand WriteLoopGraph(const Site& site, const Recurrence& recurrence) {
  const Site loop = site.Nest("loop");
  const Operand counter = loop.Parameter("trip");
  const Operand condition = loop.Parameter("condition");
  Operands carried;
  Operands stacks;
  for (size_t i = 0; i < recurrence.initial.size(); ++i) {
    carried.push_back(loop.Parameter(absl::StrCat("carried.", i)));
  }
  for (size_t i = 0; i < recurrence.stack_count; ++i) {
    stacks.push_back(loop.Parameter(absl::StrCat("stack.", i)));
  }
  const Site step = loop.Nest("step");
  WriteTrip(step, recurrence, loop.AsCallee(), counter, condition, carried, stacks);
  const Site done = loop.Nest("done");
  for (Operand& stack : stacks) {
    stack = done.Call("onnx.Loop.finish", {stack, recurrence.limit, condition});
  }
  done.Return(done.Tuple(Joined(carried, stacks)));
  const Operand goes_on = loop.Call("onnx.Loop.goes_on", {counter, recurrence.limit, condition});
  loop.Return(Branch(loop, goes_on, step.AsCallee(), done.AsCallee()));
  return loop.AsCallee();
}

// Gives the last carried values, and then the stacks.
Operands Write(const Site& site, const Recurrence& recurrence) {
  const Operand loop = WriteLoopGraph(site, recurrence);
  const auto count = static_cast<int>(recurrence.initial.size() + recurrence.stack_count);
  // Analysis would unroll a loop whose counter it knew.
  const Operand zero = site.Call("Depend", {site.Int(0)});
  if (recurrence.stack_count == 0) {
    return site.Items(site.Call(loop, Joined({zero, recurrence.condition}, recurrence.initial)),
                      count);
  }
  // The first trip is written apart, since only its items tell the types of the stacks.
  const Site first = site.Nest("first_trip");
  WriteTrip(first, recurrence, loop, zero, recurrence.condition, recurrence.initial,
            Operands(recurrence.stack_count, site.Constant(Literal())));
  const Site never = site.Nest("no_trip");
  Operands stacks = recurrence.item_types(never);
  for (Operand& stack : stacks) {
    stack = never.Call("onnx.Loop.empty", {stack, recurrence.limit, recurrence.condition});
  }
  never.Return(never.Tuple(Joined(recurrence.initial, stacks)));
  const Operand starts =
      site.Call("onnx.Loop.goes_on", {site.Int(0), recurrence.limit, recurrence.condition});
  return site.Items(Branch(site, starts, first.AsCallee(), never.AsCallee()), count);
}

Operands TypesOf(const Site& site, Operands values) {
  for (Operand& value : values) value = site.Call("onnx.Loop.type_of", {value});
  return values;
}

// Carries `initial` through `body`, which takes one slice of each sequence along its axis, and
// stacks the body's other outputs along a new first axis.
using ScanBody = std::function<Operands(const Site&, Operand counter, const Operands& inputs)>;
Operands WriteScanLoop(const Site& site, const Operands& initial, const Operands& sequences,
                       const std::vector<ScanAxis>& axes, size_t stack_count,
                       const ScanBody& body) {
  std::vector<int64_t> numbers;
  for (const ScanAxis& axis : axes) numbers.push_back(axis.axis);
  const Operand length =
      site.Call("onnx.Scan.length", {site.Tuple(sequences), site.Constant(Literal::Ints(numbers))});
  const auto trip = [&](const Site& inner, Operand counter, Operand condition, Operands inputs) {
    for (size_t i = 0; i < sequences.size(); ++i) {
      inputs.push_back(
          inner.Call("onnx.Scan.slice", {sequences[i], counter, inner.Int(axes[i].axis),
                                         inner.Constant(Literal::Bool(axes[i].is_reversed))}));
    }
    return Joined({condition}, body(inner, counter, inputs));
  };
  const auto item_types = [&](const Site& inner) {
    Operands inputs = initial;
    for (size_t i = 0; i < sequences.size(); ++i) {
      inputs.push_back(inner.Call("onnx.Scan.blank", {sequences[i], inner.Int(axes[i].axis)}));
    }
    return TypesOf(inner, Part(body(inner, inner.Int(0), inputs), initial.size(), stack_count));
  };
  return Write(site, {.limit = length,
                      .condition = site.Constant(Literal::Bool(true)),
                      .initial = initial,
                      .stack_count = stack_count,
                      .trip = trip,
                      .item_types = item_types});
}

}  // namespace

Site Site::Nest(std::string name) const {
  return {*builder_, builder_->AddGraph(std::move(name), graph_, location_), location_};
}

Operand Site::Parameter(std::string name) const {
  return builder_->AddParameter(graph_, {std::move(name), std::nullopt}, {}, location_);
}

Operand Site::Call(Operand callee, Operands arguments) const {
  return builder_->Call(graph_, callee, std::move(arguments), location_);
}

Operand Site::Call(std::string_view primitive, Operands arguments) const {
  return builder_->Call(graph_, primitive, std::move(arguments), location_);
}

Operands Site::Items(Operand tuple, int count) const {
  Operands items;
  for (int i = 0; i < count; ++i) items.push_back(Call("TupleGetItem", {tuple, Int(i)}));
  return items;
}

Operands WriteIf(const Site& site, Operand condition, const Subgraph& on_true,
                 const Subgraph& on_false) {
  const Operand scalar = site.Call("onnx.If.condition", {condition});
  return site.Items(Branch(site, scalar, on_true.graph, on_false.graph), on_true.output_count);
}

// A tuple cannot grow in a loop, so the items of an appended sequence are stacked as scanned ones
// are, after those. The body gets an empty sequence in its place, and so gives back the item alone.
Operands WriteLoop(const Site& site, const LoopNode& node) {
  Operands initial;
  for (size_t i = 0; i < node.initial.size(); ++i) {
    if (!node.is_appended[i]) initial.push_back(node.initial[i]);
  }
  const size_t scanned_count = node.scanned_types.size();
  const size_t stack_count = scanned_count + node.initial.size() - initial.size();
  const auto trip = [&](const Site& inner, Operand counter, Operand condition,
                        const Operands& carried) {
    Operands inputs = {counter, inner.Call("onnx.Loop.input", {counter, node.counter_shape}),
                       inner.Call("onnx.Loop.input", {condition, node.condition_shape})};
    auto value = carried.begin();
    for (const bool is_appended : node.is_appended) {
      inputs.push_back(is_appended ? inner.Tuple({}) : *value++);
    }
    const Operands outputs =
        inner.Items(inner.Call(node.body.graph, inputs), node.body.output_count);
    Operands next = {inner.Call("onnx.If.condition", {outputs[0]})};
    Operands items = Part(outputs, 1 + node.initial.size(), scanned_count);
    for (size_t i = 0; i < node.initial.size(); ++i) {
      if (node.is_appended[i]) {
        items.push_back(inner.Items(outputs[1 + i], 1).front());
      } else {
        next.push_back(outputs[1 + i]);
      }
    }
    return Joined(next, items);
  };
  // Where the file declares no type, only running the body tells it.
  const auto item_types = [&](const Site& inner) {
    Operands types;
    for (const std::optional<Operand>& declared : node.scanned_types) {
      if (declared) types.push_back(*declared);
    }
    if (types.size() == stack_count) return types;
    const Operands outputs =
        trip(inner, inner.Int(0), inner.Constant(Literal::Bool(true)), initial);
    return TypesOf(inner, Part(outputs, 1 + initial.size(), stack_count));
  };
  const Operands results =
      Write(site, {.limit = site.Call("onnx.Loop.limit", {node.limit}),
                   .condition = site.Call("onnx.Loop.condition", {node.condition}),
                   .initial = initial,
                   .stack_count = stack_count,
                   .trip = trip,
                   .item_types = item_types});
  Operands outputs;
  size_t carried = 0;
  size_t appended = initial.size() + scanned_count;
  for (size_t i = 0; i < node.initial.size(); ++i) {
    outputs.push_back(node.is_appended[i]
                          ? site.Call("onnx.Loop.extended", {node.initial[i], results[appended++]})
                          : results[carried++]);
  }
  return Joined(outputs, Part(results, initial.size(), scanned_count));
}

Operands WriteScan(const Site& site, const ScanNode& node) {
  const auto body = [&](const Site& inner, Operand counter, const Operands& inputs) {
    return inner.Items(inner.Call(node.body.graph, Joined({counter}, inputs)),
                       node.body.output_count);
  };
  Operands outputs = WriteScanLoop(site, node.initial, node.sequences, node.input_axes,
                                   node.output_axes.size(), body);
  for (size_t i = 0; i < node.output_axes.size(); ++i) {
    const auto [axis, is_reversed] = node.output_axes[i];
    Operand& stack = outputs[node.initial.size() + i];
    stack = site.Call("onnx.Scan.output",
                      {stack, site.Int(axis), site.Constant(Literal::Bool(is_reversed))});
  }
  return outputs;
}

Operands WriteBatchedScan(const Site& site, const ScanNode& node) {
  const Site sample = site.Nest("scan_sample");
  ScanNode one = node;
  int count = 0;
  for (Operands* inputs : {&one.initial, &one.sequences}) {
    for (Operand& input : *inputs) input = sample.Parameter(absl::StrCat("input.", count++));
  }
  sample.Return(sample.Tuple(WriteScan(sample, one)));
  const Operands inputs = Joined(node.initial, node.sequences);
  return WriteScanLoop(
      site, {}, inputs, std::vector<ScanAxis>(inputs.size()), node.body.output_count,
      [&](const Site& inner, Operand, const Operands& slices) {
        return inner.Items(inner.Call(sample.AsCallee(), slices), node.body.output_count);
      });
}

Operand WriteRepeated(const Site& site, const std::string& name, Operand start) {
  const Operands parts = site.Items(start, 3);
  const Operand constants = parts[2];
  const auto trip = [&](const Site& inner, Operand counter, Operand condition,
                        const Operands& state) {
    return Operands{condition, inner.Call(name + ".step", {counter, state[0], constants})};
  };
  const Operands last = Write(site, {.limit = parts[0],
                                     .condition = site.Constant(Literal::Bool(true)),
                                     .initial = {parts[1]},
                                     .trip = trip});
  return site.Call(name + ".end", {last[0], constants});
}

}  // namespace hypha::ir::onnx
