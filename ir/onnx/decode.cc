#include "ir/onnx/decode.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/limits.h"
#include "ir/onnx/dtypes.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"

namespace hypha::ir::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

absl::StatusOr<DType> DecodeDType(int32_t number) {
  if (const std::optional<DType> dtype = DTypeNumbered(number)) return *dtype;
  constexpr std::pair<int32_t, std::string_view> kOthers[] = {
      {8, "string"},          {14, "complex64"},  {15, "complex128"},     {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {21, "uint4"},
      {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},     {25, "uint2"},
      {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"}};
  std::string name = absl::StrCat(number);
  for (const auto& [other, word] : kOthers) {
    if (other == number) name = word;
  }
  return absl::UnimplementedError("the element type " + name);
}

// A list's entries may be wider than the elements, which are then their low bytes.
template <typename List>
std::string LowBytes(const List& list, DType dtype) {
  std::string bytes;
  bytes.reserve(static_cast<size_t>(list.size()) * ByteSize(dtype));
  for (const auto& entry : list) {
    if (dtype == DType::kBool) {
      bytes += static_cast<char>(entry != 0);
    } else {
      bytes.append(reinterpret_cast<const char*>(&entry), ByteSize(dtype));
    }
  }
  return bytes;
}

std::string ListedBytes(const proto::Tensor& tensor, DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return LowBytes(tensor.float_data(), dtype);
    case DType::kF64:
      return LowBytes(tensor.double_data(), dtype);
    case DType::kI64:
      return LowBytes(tensor.int64_data(), dtype);
    case DType::kU32:
    case DType::kU64:
      return LowBytes(tensor.uint64_data(), dtype);
    default:
      return LowBytes(tensor.int32_data(), dtype);
  }
}

template <typename List, typename Make>
Literal TupleOf(const List& list, Make make) {
  std::vector<Literal> items;
  items.reserve(list.size());
  for (const auto& entry : list) items.push_back(make(entry));
  return Literal::Tuple(std::move(items));
}

// What exporters write for a size that has no name. Two of these need not be equal.
bool IsPlaceholder(std::string_view text) {
  return text.empty() || text == "?" || text == "*" || text == "-1" || text == "None";
}

// The size that text such as `past + sequence` gives in terms of other sizes. A constant term makes
// the text only a name, since exporters write `past + 1` for a size that also serves longer steps.
std::optional<Dim> AsExpression(std::string_view text, const NamedSizes& plain) {
  const absl::StatusOr<Type> type = ParseType(absl::StrCat("f32[", text, "]"));
  if (!type.ok() || !type->shape().has_rank() || type->shape().rank() != 1) return std::nullopt;
  const Dim& size = type->shape()[0];
  SizeBindings zeros;
  for (const std::string& name : size.Names()) {
    if (!plain.contains(name)) return std::nullopt;
    zeros[name] = 0;
  }
  return size.is_symbolic() && size.Substitute(zeros) == 0 ? std::optional(size) : std::nullopt;
}

std::string WordFor(std::string_view text) {
  const auto is_separator = [](char c) { return !absl::ascii_isalnum(c); };
  std::string spaced(text);
  std::ranges::replace_if(spaced, is_separator, ' ');
  const std::string word = absl::StrJoin(absl::StrSplit(spaced, ' ', absl::SkipEmpty()), "_");
  return IsWord(word) ? word : "size_" + word;
}

}  // namespace

absl::StatusOr<Tensor> DecodeTensor(const proto::Tensor& tensor, Container& container) {
  HYPHA_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(tensor.data_type()));
  std::vector<int64_t> sizes(tensor.dims().begin(), tensor.dims().end());
  const std::optional<int64_t> count = CheckedElementCount(sizes);
  if (!count || sizes.size() > kMaxRank) {
    return absl::InvalidArgumentError("its sizes are negative, or too many or too large");
  }
  const int64_t size = *count * ByteSize(dtype);
  if (tensor.raw_data().empty() && tensor.data_location() != proto::Tensor::EXTERNAL) {
    std::string bytes = ListedBytes(tensor, dtype);
    if (std::ssize(bytes) == size) return Tensor(dtype, std::move(sizes), std::move(bytes));
    return absl::InvalidArgumentError(absl::StrCat("it needs ", CountOf(*count, "element"),
                                                   ", but has ", bytes.size() / ByteSize(dtype)));
  }
  HYPHA_ASSIGN_OR_RETURN(SharedBytes data, container.DataOf(tensor, size, ByteSize(dtype)));
  return Tensor(dtype, std::move(sizes), std::as_bytes(std::span(data.bytes)),
                std::move(data.owner));
}

absl::StatusOr<Literal> DecodeSparseTensor(const proto::SparseTensor& tensor,
                                           Container& container) {
  HYPHA_ASSIGN_OR_RETURN(Tensor values, DecodeTensor(tensor.values(), container));
  HYPHA_ASSIGN_OR_RETURN(Tensor indices, DecodeTensor(tensor.indices(), container));
  return Literal::Tuple({Literal::OfTensor(std::move(values)),
                         Literal::OfTensor(std::move(indices)), Literal::Ints(tensor.dims())});
}

absl::StatusOr<Literal> DecodeAttribute(const proto::Attribute& attribute, Container& container) {
  switch (attribute.type()) {
    case proto::Attribute::FLOAT:
      return Literal::Float(attribute.f());
    case proto::Attribute::INT:
      return Literal::Int(attribute.i());
    case proto::Attribute::STRING:
      return Literal::String(attribute.s());
    case proto::Attribute::FLOATS:
      return TupleOf(attribute.floats(), [](float entry) { return Literal::Float(entry); });
    case proto::Attribute::INTS:
      return Literal::Ints(attribute.ints());
    case proto::Attribute::STRINGS:
      return TupleOf(attribute.strings(), Literal::String);
    case proto::Attribute::TENSOR: {
      HYPHA_ASSIGN_OR_RETURN(Tensor tensor, DecodeTensor(attribute.t(), container));
      return Literal::OfTensor(std::move(tensor));
    }
    case proto::Attribute::SPARSE_TENSOR:
      return DecodeSparseTensor(attribute.sparse_tensor(), container);
    default:
      return absl::UnimplementedError(absl::StrCat("the attribute ", QuoteString(attribute.name()),
                                                   " of type ", attribute.type()));
  }
}

NamedSizes NameSizes(std::span<const proto::ValueInfo* const> inputs) {
  NamedSizes plain;
  std::set<std::string_view> others;
  for (const proto::ValueInfo* input : inputs) {
    for (const proto::Shape::Dimension& size : input->type().tensor_type().shape().dim()) {
      const std::string& text = size.dim_param();
      if (IsPlaceholder(text)) continue;
      if (IsWord(text)) {
        plain.emplace(text, Dim::Named(text));
      } else {
        others.insert(text);
      }
    }
  }
  NamedSizes names = plain;
  std::set<std::string> made;
  for (const std::string_view text : others) {
    std::optional<Dim> size = AsExpression(text, plain);
    if (!size) {
      std::string word = WordFor(text);
      while (plain.contains(word) || !made.insert(word).second) {
        absl::StrAppend(&word, "_", made.size());
      }
      size = Dim::Named(word);
    }
    names.emplace(text, *std::move(size));
  }
  return names;
}

absl::StatusOr<Type> DecodeType(const proto::Type& type, const NamedSizes& names) {
  // An optional input is one that is there.
  if (type.has_optional_type()) return DecodeType(type.optional_type().elem_type(), names);
  if (!type.has_tensor_type()) return absl::UnimplementedError("an input that is no tensor");
  HYPHA_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(type.tensor_type().elem_type()));
  if (!type.tensor_type().has_shape()) return Type::Tensor(dtype, Shape::UnknownRank());
  std::vector<Dim> sizes;
  for (const proto::Shape::Dimension& size : type.tensor_type().shape().dim()) {
    const auto named = names.find(size.dim_param());
    if (named != names.end()) {
      sizes.push_back(named->second);
    } else {
      // Some exporters write -1 for an unknown size.
      sizes.push_back(size.has_dim_value() && size.dim_value() >= 0 ? size.dim_value() : Dim());
    }
  }
  return Type::Tensor(dtype, Shape(std::move(sizes)));
}

}  // namespace hypha::ir::onnx
