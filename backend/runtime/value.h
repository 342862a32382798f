// What a running program computes with: two words that hold a small value or share a large one.

#ifndef HYPHA_BACKEND_RUNTIME_VALUE_H_
#define HYPHA_BACKEND_RUNTIME_VALUE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backend/runtime/dispatch.h"
#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::backend {

class Heap;
struct Object;
struct TensorObject;

enum class Kind : uint8_t {
  // Values of these kinds are held in the Value itself.
  kNone,
  kMonad,
  kDType,
  kScalar,
  kRankZero,   // A tensor of rank 0, which is never a kTensor.
  kWeight,     // A reference to the weight id().
  kRefKey,     // The name of the weight id().
  kKey,        // Keys of weights have the weight's id().
  kSparseKey,  // A key whose entry in an env is (indices, values, dense_shape).
  kGraph,      // A function that captures nothing.
  kPrimitive,
  // Values of these kinds lie in a reference-counted object.
  kTensor,
  kString,
  // So do these, which are made of items().
  kTuple,
  kDict,       // A tuple of names, and a tuple of values.
  kEnv,        // Keys in ascending order, each followed by its entry.
  kReference,  // What MakeRef gives: the key of a weight, a value to read, and an origin.
  kPartial,    // A function, then its first arguments.
  kClosure,    // A kGraph, then the values that it captures.
};

// Immutable once shared, and cheap to copy. Copies may be used and dropped on different threads,
// except that a value made by a Heap must stay on its thread until the heap has released it.
class Value {
 public:
  Value() = default;  // none
  Value(const Value& other);
  Value(Value&& other) noexcept : tag_(other.tag_) {
    std::memcpy(payload_, other.payload_, sizeof payload_);
    other.tag_ = 0;
  }
  Value& operator=(const Value& other) { return *this = Value(other); }
  Value& operator=(Value&& other) noexcept;
  ~Value() {
    if (is_shared()) Drop(object());
  }

  // A value of a kind that is held in place.
  static Value Of(Kind kind, int64_t id = 0) { return {kind, ir::DType::kBool, id}; }
  static Value OfDType(ir::DType dtype) { return {Kind::kDType, dtype, 0}; }
  // A scalar or a tensor of rank 0, with the value zero.
  static Value Zero(Kind kind, ir::DType dtype) { return {kind, dtype, 0}; }
  template <typename T>
  static Value Scalar(T number) {
    Value value = Zero(Kind::kScalar, DTypeOf<T>());
    std::memcpy(value.payload_, &number, sizeof number);
    return value;
  }
  // A tensor on memory that is never written, with no copy. `data` is aligned for `dtype`, and
  // lives as long as `owner` does or, without an owner, longer than the value and its views.
  static Value Borrow(ir::DType dtype, std::span<const int64_t> sizes, const void* data,
                      std::shared_ptr<const void> owner = nullptr);
  static Value String(std::string_view text);
  // Moves from `items`. A running program uses Heap::Aggregate.
  static Value Tuple(std::span<Value> items);

  Kind kind() const { return static_cast<Kind>(tag_); }
  bool Is(Kind kind) const { return this->kind() == kind; }
  bool is_scalar() const { return Is(Kind::kScalar); }
  bool is_tensor() const { return Is(Kind::kTensor) || Is(Kind::kRankZero); }
  bool is_numeric() const { return is_scalar() || is_tensor(); }
  bool is_tuple() const { return Is(Kind::kTuple); }
  bool is_reference() const { return Is(Kind::kWeight) || Is(Kind::kReference); }
  bool is_shared() const { return kind() >= Kind::kTensor; }
  // Whether this is a tensor that has sizes but no elements yet. See deferred.h.
  bool is_deferred() const;
  // Whether nothing else can see the elements or items, so that they may be overwritten.
  bool is_unique() const;
  // Whether this is a tensor on a caller's memory, which the caller may change between runs.
  bool is_lent() const;

  // Of a scalar or a tensor, or the one that a dtype value names.
  ir::DType dtype() const { return static_cast<ir::DType>(tag_ >> 8); }

  // Scalars and tensors alike: a scalar has no sizes and one element. Elements are row-major and
  // aligned only for their type. Those of rank 0 lie in the value itself, and move with it.
  std::span<const int64_t> sizes() const;
  int rank() const { return static_cast<int>(sizes().size()); }
  int64_t size(int axis) const { return sizes()[axis]; }
  int64_t element_count() const;
  int64_t byte_size() const { return element_count() * ir::ByteSize(dtype()); }
  template <typename T = std::byte>
  const T* data() const;
  // Requires is_unique().
  template <typename T = std::byte>
  T* mutable_data() {
    return const_cast<T*>(data<T>());
  }

  // One element as an index, a size or an axis. A u64 that is too large gives the largest i64,
  // because wrapping would make it count from the end.
  int64_t AsInt(int64_t index = 0) const;
  // One element, converted as Cast does.
  int64_t AsWrappedInt(int64_t index = 0) const;
  double AsDouble(int64_t index = 0) const;
  bool AsBool(int64_t index = 0) const;
  // An integer, a tuple of them or an integer tensor: a shape or axes.
  std::vector<int64_t> AsInts() const;

  std::string_view text() const;
  std::span<const Value> items() const;
  std::span<Value> mutable_items();  // Requires is_unique().
  int64_t id() const { return Payload<int64_t>(); }

  // A reference to a weight gives `undetermined`: only the program knows its weights.
  ir::Type type() const;

 private:
  friend class Heap;
  friend class Registers;

  static constexpr uint64_t Tag(Kind kind, ir::DType dtype) {
    return static_cast<uint64_t>(kind) | static_cast<uint64_t>(dtype) << 8;
  }
  Value(Kind kind, ir::DType dtype, int64_t payload) : tag_(Tag(kind, dtype)) {
    std::memcpy(payload_, &payload, sizeof payload_);
  }
  // Takes over one reference count of `object`.
  explicit Value(Object* object, ir::DType dtype = ir::DType::kBool);
  template <typename T>
  T Payload() const {
    T payload;
    std::memcpy(&payload, payload_, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    return payload;
  }
  Object* object() const { return Payload<Object*>(); }
  TensorObject& tensor() const;
  // Gives up one reference, and frees every object that is left with none. It does not recurse.
  static void Drop(Object* object);
  static void FreeWithParts(Object* object);

  uint64_t tag_ = 0;
  alignas(8) std::byte payload_[8] = {};
};

// The start of a shared value's block. Its items, text or sizes follow.
struct Object {
  std::atomic<int32_t> shares = 1;
  Kind kind = Kind::kTuple;
  uint8_t rank = 0;
  uint16_t size_class = 0;
  int64_t count = 0;     // Of elements, items or characters.
  Heap* heap = nullptr;  // That takes the block back. Without one, the system does.
};

struct TensorObject : Object {
  const void* data = nullptr;  // Null while the tensor is deferred.
  // The tensor whose elements these are, if it is another. For a deferred one, its tuple of terms.
  Object* viewed = nullptr;
  std::shared_ptr<const void> owner;  // Of borrowed elements.
  bool is_borrowed = false;
};

inline TensorObject& Value::tensor() const { return *static_cast<TensorObject*>(object()); }

inline Value::Value(Object* object, ir::DType dtype)
    : Value(object->kind, dtype, reinterpret_cast<intptr_t>(object)) {}

inline Value::Value(const Value& other) : tag_(other.tag_) {
  std::memcpy(payload_, other.payload_, sizeof payload_);
  if (is_shared()) object()->shares.fetch_add(1, std::memory_order_relaxed);
}

inline Value& Value::operator=(Value&& other) noexcept {
  // The old value is dropped last, since it may hold `other`.
  Object* const old = is_shared() && this != &other ? object() : nullptr;
  const uint64_t tag = other.tag_;
  other.tag_ = 0;
  tag_ = tag;
  std::memmove(payload_, other.payload_, sizeof payload_);
  if (old != nullptr) Drop(old);
  return *this;
}

inline bool Value::is_deferred() const { return Is(Kind::kTensor) && tensor().data == nullptr; }

inline bool Value::is_unique() const {
  if (!is_shared()) return true;
  if (object()->shares.load(std::memory_order_acquire) != 1) return false;
  if (!Is(Kind::kTensor)) return true;
  const Object* viewed = tensor().viewed;
  return !tensor().is_borrowed &&
         (viewed == nullptr || viewed->shares.load(std::memory_order_acquire) == 1);
}

inline bool Value::is_lent() const {
  if (!Is(Kind::kTensor) || is_deferred() || !tensor().is_borrowed) return false;
  const auto* viewed = static_cast<const TensorObject*>(tensor().viewed);
  return (viewed != nullptr ? viewed->owner : tensor().owner) == nullptr;
}

inline std::span<const int64_t> Value::sizes() const {
  if (!Is(Kind::kTensor)) return {};
  return {reinterpret_cast<const int64_t*>(&tensor() + 1), object()->rank};
}

inline int64_t Value::element_count() const { return Is(Kind::kTensor) ? object()->count : 1; }

template <typename T>
const T* Value::data() const {
  return static_cast<const T*>(Is(Kind::kTensor) ? tensor().data : payload_);
}

inline std::string_view Value::text() const {
  return {reinterpret_cast<const char*>(object() + 1), static_cast<size_t>(object()->count)};
}

inline std::span<const Value> Value::items() const {
  return {reinterpret_cast<const Value*>(object() + 1), static_cast<size_t>(object()->count)};
}

inline std::span<Value> Value::mutable_items() {
  return {reinterpret_cast<Value*>(object() + 1), static_cast<size_t>(object()->count)};
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_VALUE_H_
