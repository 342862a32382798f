#include "ir/mindir/encode.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/mindir/dtypes.h"

namespace hypha::ir::mindir {
namespace {

void EncodeTensorType(const Type& type, proto::Tensor& message) {
  message.set_data_type(TagOf(type.dtype()));
  if (!type.shape().has_rank()) message.add_dims(kUnknownRank);
  for (const Dim& size : type.shape().dims()) {
    message.add_dims(size.is_constant() ? size.value() : kUnknownSize);
  }
}

// Inside a sequence, MindSpore reads a scalar only from the repeated fields.
void EncodeScalar(const Literal& value, bool in_sequence, proto::Attribute& message) {
  message.set_type(IsNarrowFloat(value.dtype()) ? proto::FLOAT : TagOf(value.dtype()));
  if (message.type() == proto::DOUBLE) {
    in_sequence ? message.add_doubles(value.AsDouble()) : message.set_d(value.AsDouble());
  } else if (message.type() == proto::FLOAT) {
    const auto number = static_cast<float>(value.AsDouble());
    in_sequence ? message.add_floats(number) : message.set_f(number);
  } else {
    in_sequence ? message.add_ints(value.AsInt()) : message.set_i(value.AsInt());
  }
}

void Encode(const Literal& value, bool in_sequence, proto::Attribute& message) {
  switch (value.kind()) {
    case LiteralKind::kNone:
      return message.set_type(proto::NONE);
    case LiteralKind::kMonad:
      return message.set_type(proto::UMONAD);
    case LiteralKind::kScalar:
      return EncodeScalar(value, in_sequence, message);
    case LiteralKind::kString:
      message.set_type(proto::STRING);
      return in_sequence ? message.add_strings(value.text()) : message.set_s(value.text());
    case LiteralKind::kDType:
      message.set_type(proto::TENSORS);
      message.add_tensors()->set_name("value0");
      return message.mutable_tensors(0)->set_data_type(TagOf(value.dtype()));
    case LiteralKind::kTensor:
      message.set_type(proto::TENSORS);
      message.add_tensors()->set_name("value0");
      return EncodeTensor(value.tensor(), *message.mutable_tensors(0));
    case LiteralKind::kTuple:
      message.set_type(proto::TUPLE);
      for (const Literal& item : value.items()) Encode(item, true, *message.add_values());
  }
}

}  // namespace

void EncodeTensor(const Tensor& tensor, proto::Tensor& message) {
  EncodeTensorType(tensor.type(), message);
  const std::string_view stored(reinterpret_cast<const char*>(tensor.bytes().data()),
                                tensor.bytes().size());
  const auto size = static_cast<size_t>(tensor.element_count() * ByteSize(tensor.dtype()));
  std::string& bytes = *message.mutable_raw_data();
  bytes.reserve(size);
  while (bytes.size() < size) bytes.append(stored);  // Once, unless it is a splat.
}

void EncodeValue(const Literal& value, proto::Attribute& message) { Encode(value, false, message); }

bool EncodeType(const Type& type, proto::Attribute& message, int depth) {
  switch (type.kind()) {
    case TypeKind::kTensor:
    case TypeKind::kRef:
      message.set_type(proto::TENSORS);
      EncodeTensorType(type, *message.add_tensors());
      return true;
    case TypeKind::kScalar:
      message.set_type(proto::SCALAR);
      EncodeTensorType(type, *message.add_tensors());
      return true;
    case TypeKind::kTuple:
      message.set_type(proto::TUPLE);
      return depth < kMaxEncodedNesting &&
             std::ranges::all_of(
                 type.items(),
                 [&](const Type& item) {
                   return EncodeType(item, *message.add_values(), depth + 1);
                 });
    case TypeKind::kIntTuple:
      message.set_type(proto::TUPLE);
      message.mutable_seq_info()->set_is_dyn_len(true);
      return EncodeType(Type::Scalar(DType::kI64),
                        *message.mutable_seq_info()->mutable_tuple_elem_item());
    case TypeKind::kNone:
      message.set_type(proto::NONE);
      return true;
    case TypeKind::kString:
      message.set_type(proto::STRING);
      return true;
    case TypeKind::kMonad:
      message.set_type(proto::UMONAD);
      return true;
    default:
      return false;
  }
}

}  // namespace hypha::ir::mindir
