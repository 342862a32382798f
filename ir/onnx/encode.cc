#include "ir/onnx/encode.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "ir/onnx/dtypes.h"

namespace hypha::ir::onnx {

proto::Tensor EncodeTensor(const Tensor& tensor, std::string name) {
  proto::Tensor encoded;
  encoded.set_name(std::move(name));
  encoded.set_data_type(NumberOf(tensor.dtype()));
  encoded.mutable_dims()->Assign(tensor.sizes().begin(), tensor.sizes().end());
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                               tensor.element_count() == 0 ? 0 : tensor.bytes().size());
  if (!tensor.is_splat()) {
    encoded.set_raw_data(absl::MakeCordFromExternal(bytes, [owner = tensor.owner()] {}));
    return encoded;
  }
  std::string repeated;
  for (int64_t i = 0; i < tensor.element_count(); ++i) repeated += bytes;
  encoded.set_raw_data(absl::Cord(std::move(repeated)));
  return encoded;
}

proto::Attribute EncodeAttribute(std::string name, const Literal& value) {
  proto::Attribute attribute;
  attribute.set_name(std::move(name));
  if (value.kind() == LiteralKind::kString) {
    attribute.set_type(proto::Attribute::STRING);
    attribute.set_s(value.text());
  } else if (value.kind() == LiteralKind::kTuple) {
    attribute.set_type(proto::Attribute::INTS);
    for (const Literal& item : value.items()) attribute.add_ints(item.AsInt());
  } else if (IsFloat(value.dtype())) {
    attribute.set_type(proto::Attribute::FLOAT);
    attribute.set_f(static_cast<float>(value.AsDouble()));
  } else {
    attribute.set_type(proto::Attribute::INT);
    attribute.set_i(value.AsInt());
  }
  return attribute;
}

proto::Type EncodeType(DType dtype, const Shape& shape) {
  proto::Type type;
  type.mutable_tensor_type()->set_elem_type(NumberOf(dtype));
  if (!shape.has_rank()) return type;
  proto::Shape& sizes = *type.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : shape.dims()) {
    proto::Shape::Dimension& dimension = *sizes.add_dim();
    if (size.is_constant()) dimension.set_dim_value(size.value());
    if (size.is_symbolic()) dimension.set_dim_param(size.ToString());
  }
  return type;
}

}  // namespace hypha::ir::onnx
