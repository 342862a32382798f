// Types as the language spells them: shapes, and the immutable trees built on them.

#ifndef HYPHA_IR_TYPE_H_
#define HYPHA_IR_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"

namespace hypha::ir {

class Shape {
 public:
  Shape() = default;  // Rank 0.
  explicit Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}
  static Shape Of(std::span<const int64_t> sizes);
  static Shape UnknownSizes(int rank) { return Shape(std::vector<Dim>(rank)); }
  static Shape UnknownRank();

  bool has_rank() const { return has_rank_; }
  int rank() const { return static_cast<int>(dims_.size()); }  // Requires has_rank().
  const std::vector<Dim>& dims() const { return dims_; }
  const Dim& operator[](int axis) const { return dims_[axis]; }

  // Whether the rank and every size are numbers.
  bool is_static() const;
  std::vector<int64_t> Sizes() const;  // Requires is_static().
  Dim ElementCount() const;

  std::string ToString() const;  // `[2,?,N]`, `[*]`.
  size_t Hash() const;
  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::vector<Dim> dims_;
  bool has_rank_ = true;
};

enum class TypeKind : uint8_t {
  kUndetermined,
  kScalar,     // f32
  kTensor,     // f32[2,3]
  kTuple,      // (f32, i64)
  kIntTuple,   // (i64, ...)
  kRef,        // ref<f32[2]>
  kFunction,   // fn
  kSignature,  // fn(f32[2]) -> f32[2]
  kTagged,     // j<f64>
  kEnv,
  kKey,
  kRefKey,
  kNone,
  kString,
  kDType,
  kDict,
  kMonad,
};

// Cheap to copy, and safe to share between threads.
class Type {
 public:
  Type() = default;  // Undetermined.
  static Type Scalar(DType dtype);
  static Type Tensor(DType dtype, Shape shape);
  static Type Tuple(std::vector<Type> items);
  static Type Ref(DType dtype, Shape shape);
  static Type Signature(std::vector<Type> parameters, Type result);
  static Type Tagged(Type inner);
  // A kind that has no parts, such as kEnv, kIntTuple or kFunction.
  static Type Of(TypeKind kind);

  TypeKind kind() const { return parts_ == nullptr ? TypeKind::kUndetermined : parts_->kind; }
  // These describe a scalar, a tensor or a reference. A scalar's shape has rank 0.
  DType dtype() const { return parts_->dtype; }
  const Shape& shape() const { return parts_->shape; }
  // A tuple's items, or a signature's parameters.
  const std::vector<Type>& items() const { return parts_->items; }
  // A signature's result, or what a tag holds.
  const Type& inner() const { return parts_->inner.front(); }

  std::string ToString() const;
  // Cut to a length that reads well in a message.
  std::string ToShortString() const;
  friend bool operator==(const Type& a, const Type& b);

 private:
  struct Parts {
    TypeKind kind = TypeKind::kUndetermined;
    DType dtype = DType::kBool;
    Shape shape;
    std::vector<Type> items;
    std::vector<Type> inner;  // At most one.
  };

  explicit Type(Parts parts) : parts_(std::make_shared<const Parts>(std::move(parts))) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TYPE_H_
