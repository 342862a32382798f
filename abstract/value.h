// What analysis knows about a value: its type, and any constant, key or function behind it.

#ifndef HYPHA_ABSTRACT_VALUE_H_
#define HYPHA_ABSTRACT_VALUE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha::abstract {

enum class Kind : uint8_t {
  kBottom,  // No value: the call that would give it never returns.
  kPoison,  // The result of a failed rule. It silences its users.
  kUndetermined,
  kScalar,
  kTensor,
  kTuple,
  kIntTuple,  // Of unknown length.
  kDict,
  kRef,
  kFunction,
  kTagged,
  kEnv,
  kKey,
  kRefKey,
  kNone,
  kString,
  kDType,
  kMonad,
};

// One member of a set of functions. The solver decides what it stands for.
using CallableId = int32_t;
using CallableIds = absl::InlinedVector<CallableId, 4>;

// The identity of a key, reference or refkey that is not known.
inline constexpr int32_t kUnknownIdentity = -1;

struct Deferred;
struct Parts;

// Immutable and interned by a Lattice, which must outlive it. Equality is one comparison.
//
// It is aligned to four bytes, so that with a variable's number it takes twelve and not sixteen.
// Such pairs make up most of a large program.
class [[gnu::packed, gnu::aligned(4)]] Value {
 public:
  Value() = default;  // Null, for a slot that is filled later.
  explicit Value(const Parts* parts) : parts_(parts) {}
  explicit operator bool() const { return parts_ != nullptr; }

  // Read `items`, `constant` and `type` through their own accessors, which may have to make them.
  const Parts& parts() const { return *parts_; }
  // Values are numbered from 0, in the order in which they were made.
  int32_t id() const;
  Kind kind() const;
  bool Is(Kind kind) const { return this->kind() == kind; }
  bool is_numeric() const { return Is(Kind::kScalar) || Is(Kind::kTensor); }

  // These describe a scalar, a tensor, or what a reference reads as. A scalar's shape has rank 0.
  ir::DType dtype() const;
  const ir::Shape& shape() const;
  // Returns the items of a tuple or a dictionary.
  const std::vector<Value>& items() const;
  // These two are quick even for a tuple from Lattice::WithItem, whose items are not listed yet.
  size_t item_count() const;
  Value item(size_t position) const;
  // What a reference reads as, what a tag holds, or the sensitivity that a key carries.
  Value inner() const { return items().front(); }

  // Returns the literal, if the whole value is known. A reference is never constant.
  const std::optional<ir::Literal>& constant() const;
  // An integer scalar as a size: its constant, its expression in named sizes, or unknown.
  ir::Dim AsDim() const;
  // The weight behind a reference or a refkey, or which key this is. Keys of weights come first.
  int32_t identity() const;
  // Whether a reference or key has a row-sparse gradient.
  bool is_sparse() const;
  const CallableIds& functions() const;

  const ir::Type& type() const;
  // The type, cut to a length that reads well in a message.
  std::string Brief() const { return type().ToShortString(); }
  // The type, and whatever else is known.
  std::string ToString() const;

  friend bool operator==(Value, Value) = default;
  template <typename H>
  friend H AbslHashValue(H state, Value value) {
    return H::combine(std::move(state), +value.parts_);
  }

 private:
  const Parts& Complete() const;
  void FillDeferredParts() const;

  const Parts* parts_ = nullptr;
};

struct Parts {
  Kind kind = Kind::kBottom;
  ir::DType dtype = ir::DType::kBool;
  // A tensor that came from joining with a reference, and so is read when used.
  bool may_be_reference = false;
  // A reference that may come from MakeRef, and so may read as something other than its weight.
  bool detached = false;
  bool sparse = false;
  int32_t identity = kUnknownIdentity;
  ir::Shape shape;
  ir::Dim size;  // Of an i64 scalar that is an expression in named sizes.
  mutable std::optional<ir::Literal> constant;
  // A reference has two: what it reads as, and its origin, as in Lattice::Ref. For a tensor, see
  // elements.h.
  mutable std::vector<Value> items;
  std::vector<std::string> names;  // Of a dictionary's items.
  CallableIds functions;           // Ascending.
  ir::Type signature;              // Of a function known only by that.

  // The rest is derived when the value is interned.
  int32_t id = 0;
  int32_t depth = 0;
  int64_t leaves = 1;
  bool holds_reference = false;
  bool holds_function = false;
  bool holds_undetermined = false;
  bool holds_unknown_size = false;
  size_t hash = 0;
  mutable ir::Type type;
  Deferred* deferred = nullptr;  // Set when the mutable fields are filled in on first use.
};

inline const Parts& Value::Complete() const {
  if (parts_->deferred != nullptr) FillDeferredParts();
  return *parts_;
}

inline int32_t Value::id() const { return parts_->id; }
inline Kind Value::kind() const { return parts_->kind; }
inline ir::DType Value::dtype() const { return parts_->dtype; }
inline const ir::Shape& Value::shape() const { return parts_->shape; }
inline const std::vector<Value>& Value::items() const { return Complete().items; }
inline const std::optional<ir::Literal>& Value::constant() const { return Complete().constant; }
inline int32_t Value::identity() const { return parts_->identity; }
inline bool Value::is_sparse() const { return parts_->sparse; }
inline const CallableIds& Value::functions() const { return parts_->functions; }
inline const ir::Type& Value::type() const { return Complete().type; }

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_VALUE_H_
