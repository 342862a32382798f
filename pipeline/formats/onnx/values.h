// How a value of the program is held in an ONNX graph.
//
// A scalar is a tensor of rank 0, a reference is its weight's tensor, and a tuple of unknown length
// is a vector. Any other tuple is held as its items. A closure is an integer: see exporter.h.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_VALUES_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_VALUES_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/onnx/graph_builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline::onnx {

using ir::onnx::Depth;
using ir::onnx::GraphBuilder;
using ir::onnx::Name;
using ir::onnx::Variable;
using ssa::Kind;

// It has items if it is a tuple. Otherwise it has a name, unless its type is a constant.
struct Value {
  ssa::Type type;
  Name name = Name::kNone;
  std::vector<Value> items;
  std::optional<int> site;  // Of a closure, when it is known where that was made.
};
using Values = std::vector<Value>;

// The type of one ONNX tensor, as a variable needs it.
struct Slot {
  ir::DType dtype = ir::DType::kBool;
  int rank = 0;

  friend auto operator<=>(const Slot&, const Slot&) = default;
};

// The error for what ONNX cannot say. `what` is a phrase, and the exporter adds the place.
absl::Status Inexpressible(std::string_view what);

class ValueWriter {
 public:
  ValueWriter(const ssa::Module& module, GraphBuilder& graph)
      : module_(module), graph_(graph), weights_(module.weights.size(), Name::kNone) {}

  const ssa::Module& module() const { return module_; }
  GraphBuilder& graph() const { return graph_; }

  // A constant of SSA: a literal or a weight.
  absl::StatusOr<Value> OfConstant(ssa::Type type);
  Value Tuple(Values items) const;
  // The one tensor that holds a value. A tuple of integers becomes a vector.
  absl::StatusOr<Name> NameOf(const Value& value);
  // The same value, held as one of this type is.
  absl::StatusOr<Value> As(Value value, ssa::Type type);

  // The tensors that hold values of these types. Constants need none.
  absl::StatusOr<std::vector<Slot>> SlotsOf(std::span<const ssa::Type> types) const;
  // Requires a type that is held in one tensor.
  static Slot SlotOf(ssa::Type type);
  absl::StatusOr<std::vector<Variable>> NewVariables(std::span<const ssa::Type> types);
  absl::Status Store(std::span<const Value> values, std::span<const ssa::Type> types,
                     std::span<const Variable> variables);
  absl::StatusOr<Values> Load(std::span<const ssa::Type> types,
                              std::span<const Variable> variables);

  // Gives the values of one of two pieces of code, which are of these types.
  using Code = absl::FunctionRef<absl::StatusOr<Values>()>;
  absl::StatusOr<Values> Choose(Name condition, std::span<const ssa::Type> types, Code on_true,
                                Code on_false);
  // A scalar, or a tensor of one element, as a bool.
  absl::StatusOr<Name> Condition(const Value& value);
  // An integer scalar, or a tensor of one integer, as an i64 of rank 0.
  absl::StatusOr<Name> Index(const Value& index);
  // An index among `count` items as an i64 that counts from the first. One out of range fails.
  absl::StatusOr<Name> Position(const Value& index, size_t count);

 private:
  absl::Status AppendSlots(ssa::Type type, std::vector<Slot>& slots) const;
  absl::Status StoreOne(const Value& value, ssa::Type type, std::span<const Variable>& variables);
  absl::StatusOr<Value> LoadOne(ssa::Type type, std::span<const Variable>& variables);
  Name Converted(Name name, ir::DType from, ir::DType to);

  const ssa::Module& module_;
  GraphBuilder& graph_;
  std::vector<Name> weights_;
};

}  // namespace hypha::pipeline::onnx

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_VALUES_H_
