// Turns tensors, literals and types into their ONNX forms.

#ifndef HYPHA_IR_ONNX_ENCODE_H_
#define HYPHA_IR_ONNX_ENCODE_H_

#include <string>

#include "ir/literal.h"
#include "ir/onnx/onnx.pb.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir::onnx {

// The message shares the tensor's elements, unless it must write out a splat.
proto::Tensor EncodeTensor(const Tensor& tensor, std::string name);

// Requires a number, a string, or a tuple of integers.
proto::Attribute EncodeAttribute(std::string name, const Literal& value);

// A named size becomes a `dim_param` with the text of its expression.
proto::Type EncodeType(DType dtype, const Shape& shape);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_ENCODE_H_
