// Values that can be written down: what the grammar calls a literal.

#ifndef HYPHA_IR_LITERAL_H_
#define HYPHA_IR_LITERAL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/dtype.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir {

enum class LiteralKind : uint8_t { kNone, kMonad, kScalar, kString, kDType, kTensor, kTuple };

// Immutable and cheap to copy.
class Literal {
 public:
  Literal() = default;  // none
  static Literal Monad();
  static Literal Bool(bool value);
  // These convert `value` to `dtype`: integers wrap, floats round, and a float made an integer is
  // truncated and saturates, with NaN as 0.
  static Literal Int(int64_t value, DType dtype = DType::kI64);
  static Literal Float(double value, DType dtype = DType::kF64);
  static Literal String(std::string text);
  static Literal OfDType(DType dtype);
  static Literal OfTensor(Tensor tensor);
  static Literal Tuple(std::vector<Literal> items);
  static Literal Ints(std::span<const int64_t> values);  // A tuple of i64.

  LiteralKind kind() const { return kind_; }
  // Returns the dtype of a scalar or a tensor, or the one that a dtype literal names.
  DType dtype() const { return dtype_; }
  // A scalar's value, converted as above. AsInt wraps a u64 that is too large.
  int64_t AsInt() const;
  double AsDouble() const;
  bool AsBool() const;
  const std::string& text() const { return *static_cast<const std::string*>(payload_.get()); }
  const Tensor& tensor() const { return *static_cast<const Tensor*>(payload_.get()); }
  const std::vector<Literal>& items() const {
    return *static_cast<const std::vector<Literal>*>(payload_.get());
  }

  Type type() const;
  // Spells it as the parser reads it, floats bit for bit. A tensor that stores more than
  // `max_elements` is shortened to `{...}`.
  std::string ToString(int64_t max_elements = INT64_MAX) const;
  size_t Hash() const;
  // Bit for bit, but every nan is one value: nan equals nan, and 0.0 differs from -0.0.
  friend bool operator==(const Literal& a, const Literal& b);

 private:
  LiteralKind kind_ = LiteralKind::kNone;
  DType dtype_ = DType::kBool;
  int64_t bits_ = 0;  // An integer or bool, or the bits of a float widened to double.
  std::shared_ptr<const void> payload_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_LITERAL_H_
