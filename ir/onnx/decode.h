// Turns ONNX's tensors, attributes and types into those of the language.
//
// What is valid ONNX, but has no counterpart here, is a status with the code kUnimplemented. Its
// message is a phrase for a list, such as "the element type string".

#ifndef HYPHA_IR_ONNX_DECODE_H_
#define HYPHA_IR_ONNX_DECODE_H_

#include <functional>
#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/onnx/container.h"
#include "ir/onnx/onnx.pb.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir::onnx {

absl::StatusOr<Tensor> DecodeTensor(const proto::Tensor& tensor, Container& container);

// The tuple (values, indices, shape).
absl::StatusOr<Literal> DecodeSparseTensor(const proto::SparseTensor& tensor, Container& container);

// Lists become tuples, and floats are widened to f64. A graph is no literal, and is refused.
absl::StatusOr<Literal> DecodeAttribute(const proto::Attribute& attribute, Container& container);

// The size that each `dim_param` of a model's inputs stands for.
using NamedSizes = std::map<std::string, Dim, std::less<>>;
NamedSizes NameSizes(std::span<const proto::ValueInfo* const> inputs);

// A `dim_param` that is not among `names` is an unknown size.
absl::StatusOr<Type> DecodeType(const proto::Type& type, const NamedSizes& names);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_DECODE_H_
