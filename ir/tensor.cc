#include "ir/tensor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/limits.h"

namespace hypha::ir {
namespace {

int64_t ElementAt(const Tensor& tensor, int64_t index) {
  const int64_t offset = tensor.is_splat() ? 0 : index * ByteSize(tensor.dtype());
  return LoadElement(tensor.bytes().data() + offset, tensor.dtype());
}

}  // namespace

std::optional<int64_t> CheckedElementCount(std::span<const int64_t> sizes) {
  // An empty tensor's other sizes are bounded too, so that its strides cannot overflow.
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : sizes) {
    is_empty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > kMaxElements) {
      return std::nullopt;
    }
  }
  return is_empty ? 0 : count;
}

Tensor::Tensor(DType dtype, std::vector<int64_t> sizes, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : dtype_(dtype),
      sizes_(std::move(sizes)),
      element_count_(CheckedElementCount(sizes_).value_or(0)),
      bytes_(element_count_ == 0 ? bytes.first(0) : bytes),
      owner_(std::move(owner)) {}

Tensor::Tensor(DType dtype, std::vector<int64_t> sizes, std::string bytes)
    : Tensor(dtype, std::move(sizes), {}, nullptr) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  bytes_ = std::as_bytes(std::span(owner->data(), element_count_ == 0 ? 0 : owner->size()));
  owner_ = std::move(owner);
}

Tensor Tensor::FromInts(DType dtype, std::vector<int64_t> sizes, std::span<const int64_t> values) {
  std::string bytes;
  for (const int64_t value : values) AppendElement(ElementFromInt(value, dtype), dtype, bytes);
  return {dtype, std::move(sizes), std::move(bytes)};
}

Tensor Tensor::FromDoubles(DType dtype, std::vector<int64_t> sizes,
                           std::span<const double> values) {
  std::string bytes;
  for (const double value : values) AppendElement(ElementFromDouble(value, dtype), dtype, bytes);
  return {dtype, std::move(sizes), std::move(bytes)};
}

int64_t Tensor::IntAt(int64_t index) const { return ElementAt(*this, index); }

double Tensor::DoubleAt(int64_t index) const {
  return ElementToDouble(ElementAt(*this, index), dtype_);
}

size_t Tensor::Hash() const {
  constexpr int64_t kSamples = 16;
  size_t hash = absl::HashOf(dtype_, sizes_);
  const int64_t step = (element_count_ / kSamples) + 1;
  for (int64_t i = 0; i < element_count_; i += step) hash = absl::HashOf(hash, ElementAt(*this, i));
  return hash;
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.dtype_ != b.dtype_ || a.sizes_ != b.sizes_) return false;
  if (a.element_count_ == 0) return true;
  if (a.bytes_.size() == b.bytes_.size() &&
      (a.bytes_.data() == b.bytes_.data() ||
       std::memcmp(a.bytes_.data(), b.bytes_.data(), a.bytes_.size()) == 0)) {
    return true;
  }
  const int64_t count = a.is_splat() && b.is_splat() ? 1 : a.element_count_;
  for (int64_t i = 0; i < count; ++i) {
    if (ElementAt(a, i) != ElementAt(b, i)) return false;
  }
  return true;
}

}  // namespace hypha::ir
