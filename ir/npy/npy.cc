#include "ir/npy/npy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;

// NumPy's name for a dtype, without the byte order.
std::string TypeCode(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return "b1";
    case DType::kBF16:
      return "V2";  // NumPy has no such dtype. This is how it saves the one that ml_dtypes adds.
    case DType::kU8:
    case DType::kI8:
    case DType::kI16:
    case DType::kI32:
    case DType::kI64:
    case DType::kU16:
    case DType::kU32:
    case DType::kU64:
    case DType::kF16:
    case DType::kF32:
    case DType::kF64:
      break;
  }
  return absl::StrCat(DTypeName(dtype).substr(0, 1), ByteSize(dtype));
}

// The text of the value under `key` in the header, which is a Python dictionary.
std::string_view FieldOf(std::string_view header, std::string_view key) {
  const size_t start = std::min(header.find(absl::StrCat("'", key, "'")),
                                header.find(absl::StrCat("\"", key, "\"")));
  if (start == std::string_view::npos) return "";
  std::string_view rest = absl::StripLeadingAsciiWhitespace(header.substr(start + key.size() + 2));
  if (!absl::ConsumePrefix(&rest, ":")) return "";
  rest = absl::StripLeadingAsciiWhitespace(rest);
  const size_t end = rest.starts_with('(') ? rest.find(')') + 1 : rest.find_first_of(",}");
  return absl::StripTrailingAsciiWhitespace(rest.substr(0, end));
}

// Reorders elements from first-axis-fastest to last-axis-fastest.
std::string ToRowMajor(std::string_view data, std::span<const int64_t> sizes, int width) {
  std::vector<int64_t> strides(sizes.size(), width);
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    strides[axis] = strides[axis - 1] * sizes[axis - 1];
  std::string reordered(data.size(), '\0');
  std::vector<int64_t> index(sizes.size());
  int64_t from = 0;
  for (size_t to = 0; to < data.size(); to += width) {
    std::memcpy(&reordered[to], &data[from], width);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      from -= strides[axis] * sizes[axis];
      index[axis] = 0;
    }
  }
  return reordered;
}

class Reader {
 public:
  Reader(std::string contents, std::string_view path)
      : contents_(std::make_shared<std::string>(std::move(contents))), path_(path) {}

  absl::StatusOr<Tensor> Read() && {
    HYPHA_ASSIGN_OR_RETURN(const std::string_view header, ReadHeader());
    HYPHA_RETURN_IF_ERROR(ReadDType(FieldOf(header, "descr")));
    HYPHA_RETURN_IF_ERROR(ReadSizes(FieldOf(header, "shape")));
    const std::string_view order = FieldOf(header, "fortran_order");
    if (order != "True" && order != "False") return Damaged("fortran_order");
    return ReadData(order == "True");
  }

 private:
  absl::Status Fail(std::string message, std::string hint = "") const {
    return ErrorAt({.path = std::string(path_)}, {}, std::move(message), std::move(hint));
  }

  absl::Status Damaged(std::string_view field) const {
    return Fail(absl::StrCat("the header of this .npy file has no valid '", field, "'"));
  }

  absl::Status NotNpy() const {
    if (contents_->starts_with("PK")) {
      return Fail("this is a zip archive, such as .npz, and not a .npy file",
                  "save one array with numpy.save");
    }
    if (contents_->starts_with("version https://git-lfs")) {
      return Fail("this is a Git LFS pointer, not the .npy file itself", "run git lfs pull");
    }
    return Fail(contents_->empty() ? "this file is empty" : "this is not a .npy file",
                "save the array with numpy.save");
  }

  absl::StatusOr<std::string_view> ReadHeader() {
    constexpr std::string_view kCutShort = "this .npy file ends inside its header";
    std::string_view rest = *contents_;
    if (!absl::ConsumePrefix(&rest, kMagic)) return NotNpy();
    if (rest.size() < 2 + sizeof(uint32_t)) return Fail(std::string(kCutShort));
    const int version = static_cast<uint8_t>(rest[0]);
    if (version < 1 || version > 3) {
      return Fail(absl::StrCat("this .npy file has format version ", version, ", not 1, 2 or 3"));
    }
    const size_t length_bytes = version == 1 ? 2 : 4;
    uint32_t length = 0;
    std::memcpy(&length, &rest[2], length_bytes);
    rest.remove_prefix(2 + length_bytes);
    if (rest.size() < length) return Fail(std::string(kCutShort));
    data_ = std::span(*contents_).last(rest.size() - length);
    return rest.substr(0, length);
  }

  absl::Status ReadDType(std::string_view field) {
    constexpr std::string_view kHint =
        "convert it with astype to bool, an integer type, float16, float32 or float64";
    constexpr size_t kLongestShown = 20;
    if (field.starts_with('['))
      return Fail("this array has a structured dtype", std::string(kHint));
    if (field.size() < 3 || field.front() != field.back()) return Damaged("descr");
    const std::string_view spelled = field.substr(1, field.size() - 2);
    is_big_endian_ = spelled.starts_with('>');
    const std::string_view code = spelled.substr(spelled.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType dtype : kAllDTypes) {
      if (TypeCode(dtype) != code) continue;
      dtype_ = dtype;
      return absl::OkStatus();
    }
    return Fail(absl::StrCat("this array's dtype, ", QuoteString(spelled.substr(0, kLongestShown)),
                             ", is not supported"),
                std::string(kHint));
  }

  absl::Status ReadSizes(std::string_view field) {
    if (!absl::ConsumePrefix(&field, "(") || !absl::ConsumeSuffix(&field, ")")) {
      return Damaged("shape");
    }
    for (const std::string_view item : absl::StrSplit(field, ',', absl::SkipWhitespace())) {
      if (sizes_.size() == kMaxRank) {
        return Fail(absl::StrCat("this array passes the limit of rank ", kMaxRank));
      }
      // Python 2 wrote a long integer with an L.
      const std::string_view digits = absl::StripSuffix(absl::StripAsciiWhitespace(item), "L");
      if (!absl::SimpleAtoi(digits, &sizes_.emplace_back()) || sizes_.back() < 0) {
        return Damaged("shape");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> ReadData(bool is_column_major) {
    const std::string type = Type::Tensor(dtype_, Shape::Of(sizes_)).ToString();
    const std::optional<int64_t> count = CheckedElementCount(sizes_);
    if (!count) return Fail(absl::StrCat(type, " has more than ", kMaxElements, " elements"));
    const int width = ByteSize(dtype_);
    if (const int64_t expected = *count * width; std::ssize(data_) != expected) {
      return Fail(
          absl::StrCat(type, " takes ", expected, " bytes, but this file holds ", data_.size()),
          std::ssize(data_) < expected ? "the file was cut short: save or copy it again"
                                       : "save one array to a file");
    }
    if (is_big_endian_) {
      for (size_t i = 0; i < data_.size(); i += width)
        std::ranges::reverse(data_.subspan(i, width));
    }
    if (dtype_ == DType::kBool) {
      for (char& byte : data_) byte = static_cast<char>(byte != 0);
    }
    const std::string_view data(data_.data(), data_.size());
    if (is_column_major) return Tensor(dtype_, sizes_, ToRowMajor(data, sizes_, width));
    const bool is_aligned = reinterpret_cast<uintptr_t>(data.data()) % width == 0;
    if (!is_aligned) return Tensor(dtype_, sizes_, std::string(data));
    return Tensor(dtype_, sizes_, std::as_bytes(data_), contents_);
  }

  std::shared_ptr<std::string> contents_;
  std::string_view path_;
  std::span<char> data_;
  DType dtype_ = DType::kBool;
  bool is_big_endian_ = false;
  std::vector<int64_t> sizes_;
};

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string contents, std::string_view path) {
  return Reader(std::move(contents), path).Read();
}

std::string SerializeNpy(const Tensor& tensor) {
  const int width = ByteSize(tensor.dtype());
  std::string header =
      absl::StrCat("{'descr': '", width == 1 ? "|" : "<", TypeCode(tensor.dtype()),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.sizes(), ", "),
                   tensor.sizes().size() == 1 ? "," : "", "), }");
  std::string contents = std::string(kMagic) + '\x01' + '\0';
  const size_t unpadded = contents.size() + sizeof(uint16_t) + header.size() + 1;
  header.append((kDataAlignment - unpadded % kDataAlignment) % kDataAlignment, ' ') += '\n';
  contents += {static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  contents += header;

  const std::string_view stored(reinterpret_cast<const char*>(tensor.bytes().data()),
                                tensor.bytes().size());
  contents.reserve(contents.size() + (tensor.element_count() * width));
  const int64_t repeats = tensor.is_splat() ? tensor.element_count() : 1;
  for (int64_t i = 0; i < repeats; ++i) contents += stored;
  return contents;
}

}  // namespace hypha::ir
