// Writes a call of a primitive as ONNX nodes, by the rules in ops/composite/export/onnx.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_PRIMITIVES_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_PRIMITIVES_H_

#include "absl/status/statusor.h"
#include "ops/composite/composites.h"
#include "ops/definition/registry.h"
#include "pipeline/formats/onnx/values.h"

namespace hypha::pipeline::onnx {

class PrimitiveWriter {
 public:
  explicit PrimitiveWriter(ValueWriter& values)
      : values_(values),
        composites_(values.module().registry, values.module().lattice, values.module().weights) {}

  // `type` is that of the result.
  absl::StatusOr<Value> Write(const ops::Primitive& primitive, const Values& operands,
                              ssa::Type type);

 private:
  absl::StatusOr<Value> WriteByRule(const ops::Primitive& primitive, Values slots, ssa::Type type);
  absl::StatusOr<Value> WriteOperator(const ops::Expansion::Step& step, const Values& operands);
  absl::StatusOr<Value> GetItem(const Value& tuple, const Value& index, ssa::Type type);
  absl::StatusOr<Value> SetItem(Value tuple, const Value& index, const Value& item, ssa::Type type);
  absl::StatusOr<Value> Select(Name condition, const Value& on_true, const Value& on_false,
                               ssa::Type type);

  ValueWriter& values_;
  ops::Composites composites_;
};

}  // namespace hypha::pipeline::onnx

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_PRIMITIVES_H_
