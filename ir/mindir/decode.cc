#include "ir/mindir/decode.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/limits.h"
#include "ir/mindir/dtypes.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

absl::Status Unsupported(std::string_view what, int tag) {
  const std::string name =
      proto::Tag_IsValid(tag) ? proto::Tag_Name(static_cast<proto::Tag>(tag)) : absl::StrCat(tag);
  return absl::InvalidArgumentError(absl::StrCat(what, " ", name, " is not supported"));
}

absl::StatusOr<DType> DecodeDType(const proto::Tensor& tensor) {
  const int tag = tensor.data_type() == proto::TENSOR ? proto::DOUBLE : tensor.data_type();
  if (const std::optional<DType> dtype = DTypeOfTag(tag)) return *dtype;
  return Unsupported("the element type", tag);
}

absl::StatusOr<Literal> TakeTensorOrDType(proto::Tensor& tensor) {
  if (!tensor.has_raw_data()) {
    HYPHA_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(tensor));
    return Literal::OfDType(dtype);
  }
  HYPHA_ASSIGN_OR_RETURN(Tensor value, TakeTensor(tensor));
  return Literal::OfTensor(std::move(value));
}

Literal IntegerOf(const proto::Attribute& attribute, int64_t value) {
  const std::optional<DType> dtype = DTypeOfTag(attribute.type());
  return Literal::Int(value, dtype && !IsFloat(*dtype) ? *dtype : DType::kI64);
}

// Whichever of the repeated fields holds anything.
absl::StatusOr<std::vector<Literal>> TakeItems(proto::Attribute& attribute) {
  std::vector<Literal> items;
  for (const int64_t value : attribute.ints()) items.push_back(IntegerOf(attribute, value));
  for (const float value : attribute.floats()) items.push_back(Literal::Float(value, DType::kF32));
  for (const double value : attribute.doubles()) items.push_back(Literal::Float(value));
  for (const std::string& text : attribute.strings()) items.push_back(Literal::String(text));
  for (proto::Tensor& tensor : *attribute.mutable_tensors()) {
    HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), TakeTensorOrDType(tensor));
  }
  return items;
}

// A scalar is in a singular field, or, inside a sequence, the only item of a repeated one.
absl::StatusOr<Literal> TakeSingleValue(proto::Attribute& attribute) {
  if (attribute.has_i()) return IntegerOf(attribute, attribute.i());
  if (attribute.has_f()) return Literal::Float(attribute.f(), DType::kF32);
  if (attribute.has_d()) return Literal::Float(attribute.d());
  if (attribute.has_s()) return Literal::String(attribute.s());
  HYPHA_ASSIGN_OR_RETURN(const std::vector<Literal> items, TakeItems(attribute));
  if (items.size() == 1) return items.front();
  return absl::InvalidArgumentError(absl::StrCat("expected one value but found ", items.size()));
}

// Reads one item of the old encoding's layout, such as `Tuple[value1,List[value2,],],`.
template <typename Item, typename Leaf>
absl::StatusOr<Item> ReadLayout(std::string_view& text, const Leaf& leaf, int depth = 0) {
  if (depth >= kMaxNesting) {
    return absl::InvalidArgumentError(absl::StrCat("tuples nest deeper than ", kMaxNesting));
  }
  if (absl::ConsumePrefix(&text, "Tuple[") || absl::ConsumePrefix(&text, "List[")) {
    std::vector<Item> items;
    while (!absl::ConsumePrefix(&text, "],")) {
      HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), ReadLayout<Item>(text, leaf, depth + 1));
    }
    return Item::Tuple(std::move(items));
  }
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) {
    return absl::InvalidArgumentError("the layout of a tuple ends early");
  }
  const std::string_view name = text.substr(0, comma);
  text.remove_prefix(comma + 1);
  return leaf(name);
}

absl::StatusOr<Literal> TakeOldValue(proto::Attribute& attribute) {
  std::string_view text = attribute.ref_attr_name();
  if (text == "none") return Literal();
  if (text.starts_with("Monad:")) return Literal::Monad();
  if (!text.ends_with("],")) return TakeSingleValue(attribute);
  text.remove_prefix(text.find(':') + 1);
  HYPHA_ASSIGN_OR_RETURN(const std::vector<Literal> items, TakeItems(attribute));
  return ReadLayout<Literal>(text, [&](std::string_view name) -> absl::StatusOr<Literal> {
    size_t number = 0;
    if (absl::SimpleAtoi(absl::StripPrefix(name, "value"), &number) && number >= 1 &&
        number <= items.size()) {
      return items[number - 1];
    }
    return absl::InvalidArgumentError("a tuple names an item that it does not hold");
  });
}

absl::StatusOr<Type> DecodeOldType(const proto::Attribute& attribute) {
  absl::flat_hash_map<std::string_view, const proto::Tensor*> tensors;
  for (const proto::Tensor& tensor : attribute.tensors()) tensors.emplace(tensor.name(), &tensor);
  std::string_view text = absl::StripPrefix(attribute.ref_attr_name(), "shape:");
  return ReadLayout<Type>(text, [&](std::string_view name) -> absl::StatusOr<Type> {
    if (name.ends_with("MonadType")) return Type::Of(TypeKind::kMonad);
    const auto found = tensors.find(name);
    if (found != tensors.end()) return DecodeTensorType(*found->second);
    return absl::InvalidArgumentError("files before MindSpore 1.7 store only the types of tensors");
  });
}

absl::StatusOr<Type> DecodeSequenceType(const proto::Attribute& attribute) {
  const proto::Attribute::Sequence& sequence = attribute.seq_info();
  if (sequence.is_dyn_len() || sequence.early_is_dyn_len()) {
    const absl::StatusOr<Type> item = DecodeType(
        sequence.is_dyn_len() ? sequence.tuple_elem_item() : sequence.early_tuple_elem_item());
    if (item.ok() && *item == Type::Scalar(DType::kI64)) return Type::Of(TypeKind::kIntTuple);
    return absl::InvalidArgumentError("a sequence of unknown length must hold integers");
  }
  std::vector<Type> items;
  for (const proto::Attribute& item : attribute.values()) {
    HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), DecodeType(item));
  }
  return Type::Tuple(std::move(items));
}

}  // namespace

absl::StatusOr<Type> DecodeTensorType(const proto::Tensor& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(tensor));
  if (tensor.dims_size() == 1 && tensor.dims(0) == kUnknownRank) {
    return Type::Tensor(dtype, Shape::UnknownRank());
  }
  if (tensor.dims_size() > kMaxRank) {
    return absl::InvalidArgumentError(
        absl::StrCat("a tensor has ", tensor.dims_size(), " axes, and the limit is ", kMaxRank));
  }
  std::vector<Dim> dims;
  std::vector<int64_t> known;
  for (const int64_t size : tensor.dims()) {
    dims.push_back(size == kUnknownSize ? Dim::Unknown() : Dim(size));
    if (size != kUnknownSize) known.push_back(size);
  }
  Type type = Type::Tensor(dtype, Shape(std::move(dims)));
  if (CheckedElementCount(known)) return type;
  return absl::InvalidArgumentError(
      absl::StrCat(type.ToShortString(), " has a negative size or too many elements"));
}

absl::StatusOr<int64_t> ExpectedBytes(const proto::Tensor& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const Type type, DecodeTensorType(tensor));
  if (!type.shape().is_static()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a tensor with data cannot be of type ", type.ToShortString()));
  }
  if (tensor.compression_type() != 0) {
    return absl::InvalidArgumentError("compressed tensors are not supported");
  }
  return *CheckedElementCount(type.shape().Sizes()) * ByteSize(type.dtype());
}

absl::StatusOr<Tensor> TakeTensor(proto::Tensor& tensor) {
  HYPHA_ASSIGN_OR_RETURN(const int64_t expected, ExpectedBytes(tensor));
  HYPHA_ASSIGN_OR_RETURN(const Type type, DecodeTensorType(tensor));
  std::string bytes = std::move(*tensor.mutable_raw_data());
  if (std::ssize(bytes) != expected) {
    return absl::InvalidArgumentError(absl::StrCat(type.ToShortString(), " needs ", expected,
                                                   " bytes of data but has ", bytes.size()));
  }
  if (type.dtype() == DType::kBool) {
    std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, 1);
  }
  return Tensor(type.dtype(), type.shape().Sizes(), std::move(bytes));
}

// Protobuf bounds the depth of messages, and with it this recursion and that of DecodeType.
absl::StatusOr<Literal> TakeValue(proto::Attribute& attribute) {
  if (attribute.has_ref_attr_name()) return TakeOldValue(attribute);
  switch (attribute.type()) {
    case proto::NONE:
      return Literal();
    case proto::UMONAD:
    case proto::IOMONAD:
      return Literal::Monad();
    case proto::TUPLE:
    case proto::LIST: {
      std::vector<Literal> items;
      for (proto::Attribute& item : *attribute.mutable_values()) {
        HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), TakeValue(item));
      }
      return Literal::Tuple(std::move(items));
    }
    case proto::FUNCTOR: {  // It is read as a tuple of its name and its options.
      std::vector<Literal> items = {Literal::String(attribute.functor().name())};
      for (proto::Attribute& item : *attribute.mutable_functor()->mutable_values()) {
        HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), TakeValue(item));
      }
      return Literal::Tuple(std::move(items));
    }
    default:
      if (attribute.type() <= proto::TENSORS) return TakeSingleValue(attribute);
      return Unsupported("a constant of kind", attribute.type());
  }
}

bool IsStoredType(const proto::Attribute& attribute) {
  return attribute.has_ref_attr_name() ? attribute.ref_attr_name().starts_with("shape:")
                                       : attribute.name() == "shape";
}

absl::StatusOr<Type> DecodeType(const proto::Attribute& attribute) {
  if (attribute.has_ref_attr_name()) return DecodeOldType(attribute);
  switch (attribute.type()) {
    case proto::TENSORS:
    case proto::SCALAR: {
      if (attribute.tensors().empty()) return absl::InvalidArgumentError("a type has no dtype");
      if (attribute.type() == proto::TENSORS) return DecodeTensorType(attribute.tensors(0));
      HYPHA_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(attribute.tensors(0)));
      return Type::Scalar(dtype);
    }
    case proto::BOOL:
      return Type::Scalar(DType::kBool);
    case proto::TUPLE:
    case proto::LIST:
      return DecodeSequenceType(attribute);
    case proto::STRING:
      return Type::Of(TypeKind::kString);
    case proto::NONE:
      return Type::Of(TypeKind::kNone);
    case proto::UMONAD:
    case proto::IOMONAD:
      return Type::Of(TypeKind::kMonad);
    case proto::PRIMITIVECLOSURE:
    case proto::FUNCGRAPHCLOSURE:
    case proto::PARTIALCLOSURE:
    case proto::UNIONFUNCCLOSURE:
      return Type::Of(TypeKind::kFunction);
    default:
      return Unsupported("a type of kind", attribute.type());
  }
}

absl::StatusOr<Type> DecodeType(const proto::ValueInfo& input) {
  if (input.denotation().ends_with("MonadType")) return Type::Of(TypeKind::kMonad);
  if (input.has_attr_info()) return DecodeType(input.attr_info());
  if (input.tensor_size() == 1 && !input.denotation().starts_with("Tuple")) {
    return DecodeTensorType(input.tensor(0));
  }
  if (input.tensor().empty()) return absl::NotFoundError("no type is stored");
  std::vector<Type> items;
  for (const proto::Tensor& tensor : input.tensor()) {
    HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), DecodeTensorType(tensor));
  }
  return Type::Tuple(std::move(items));
}

}  // namespace hypha::ir::mindir
