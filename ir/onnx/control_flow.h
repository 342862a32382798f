// Writes the branches and loops of ONNX as graphs of the language, in which a loop is a tail call.
// The steps that depend on types are composites, in ops/composite/onnx/control.anf.

#ifndef HYPHA_IR_ONNX_CONTROL_FLOW_H_
#define HYPHA_IR_ONNX_CONTROL_FLOW_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/literal.h"
#include "ir/module.h"

namespace hypha::ir::onnx {

using Operands = std::vector<Operand>;

// The graph to which the statements for one node are appended, and that node's place.
class Site {
 public:
  Site(Builder& builder, GraphId graph, Location location)
      : builder_(&builder), graph_(graph), location_(location) {}

  GraphId graph() const { return graph_; }
  Location location() const { return location_; }
  Site At(Location location) const { return {*builder_, graph_, location}; }
  // A new graph inside this one.
  Site Nest(std::string name) const;
  Operand AsCallee() const { return Operand::OfGraph(graph_); }

  Operand Parameter(std::string name) const;
  Operand Constant(Literal literal) const { return builder_->AddLiteral(std::move(literal)); }
  Operand Int(int64_t value) const { return Constant(Literal::Int(value)); }
  Operand Call(Operand callee, Operands arguments) const;
  Operand Call(std::string_view primitive, Operands arguments) const;
  Operand Tuple(Operands items) const { return Call("MakeTuple", std::move(items)); }
  // The first `count` items of a tuple.
  Operands Items(Operand tuple, int count) const;
  void Return(Operand result) const { builder_->Return(graph_, result, location_); }

 private:
  Builder* builder_;
  GraphId graph_;
  Location location_;
};

// A subgraph that has been read. It returns the tuple of its outputs.
struct Subgraph {
  Operand graph;
  int input_count = 0;
  int output_count = 0;
};

// Each of these gives the node's outputs. The caller has checked the counts of inputs and outputs.

Operands WriteIf(const Site& site, Operand condition, const Subgraph& on_true,
                 const Subgraph& on_false);

// The body of a Loop or a Scan takes the number of the trip, as a scalar, before its own inputs.

struct LoopNode {
  // These two are `none` where the node leaves them out.
  Operand limit;
  Operand condition;
  Operands initial;
  // For each initial value, whether it is a sequence to which each trip only appends an item.
  std::vector<bool> is_appended;
  Subgraph body;
  // The shapes in which the body takes the number of the trip and the condition: () or (1,).
  Operand counter_shape;
  Operand condition_shape;
  // For each scanned output, the pair (dtype, shape) if the file declares it.
  std::vector<std::optional<Operand>> scanned_types;
};
Operands WriteLoop(const Site& site, const LoopNode& node);

struct ScanAxis {
  int64_t axis = 0;
  bool is_reversed = false;
};
struct ScanNode {
  Operands initial;
  Operands sequences;
  Subgraph body;
  std::vector<ScanAxis> input_axes;
  std::vector<ScanAxis> output_axes;
};
Operands WriteScan(const Site& site, const ScanNode& node);
// Scan before opset 9, in which every input and output has an axis of samples in front.
Operands WriteBatchedScan(const Site& site, const ScanNode& node);

// An operator that is a loop, given what its composite `name` gave: (trips, state, constants). The
// composite `name.step` makes each next state, and `name.end` the result.
Operand WriteRepeated(const Site& site, const std::string& name, Operand start);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_CONTROL_FLOW_H_
