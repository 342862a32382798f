// Immutable tensor data: constants, initial weights and the contents of .npy files.

#ifndef HYPHA_IR_TENSOR_H_
#define HYPHA_IR_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::ir {

// The product of `sizes`, or nothing when one is negative or it passes kMaxElements.
std::optional<int64_t> CheckedElementCount(std::span<const int64_t> sizes);

// Row-major, in the host's byte order; a bool is one byte, 0 or 1. Copies share their data.
class Tensor {
 public:
  // `bytes` holds every element or, for a splat, the one that fills the tensor.
  Tensor(DType dtype, std::vector<int64_t> sizes, std::string bytes);
  // The same without a copy: `owner` keeps `bytes` alive. They are aligned for `dtype`.
  Tensor(DType dtype, std::vector<int64_t> sizes, std::span<const std::byte> bytes,
         std::shared_ptr<const void> owner);
  // These convert each value to `dtype`. A single value fills the tensor.
  static Tensor FromInts(DType dtype, std::vector<int64_t> sizes, std::span<const int64_t> values);
  static Tensor FromDoubles(DType dtype, std::vector<int64_t> sizes,
                            std::span<const double> values);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& sizes() const { return sizes_; }
  int64_t element_count() const { return element_count_; }
  Type type() const { return Type::Tensor(dtype_, Shape::Of(sizes_)); }

  // Whether one stored element stands for several, so that a short text costs little memory.
  bool is_splat() const {
    return element_count_ > 1 && bytes_.size() == static_cast<size_t>(ByteSize(dtype_));
  }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // The element at a row-major position, of a splat too.
  int64_t IntAt(int64_t index) const;  // Requires an integer or bool dtype.
  double DoubleAt(int64_t index) const;

  // Takes constant time: it reads only a few elements.
  size_t Hash() const;
  // Bit for bit, but every nan is one value. A splat equals its expansion.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DType dtype_;
  std::vector<int64_t> sizes_;
  int64_t element_count_ = 0;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TENSOR_H_
