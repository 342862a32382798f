// Makes and interns abstract values, and combines them.

#ifndef HYPHA_ABSTRACT_LATTICE_H_
#define HYPHA_ABSTRACT_LATTICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abstract/value.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha::abstract {

// Describes the place at which two values differ when they cannot be joined.
struct Conflict {
  std::string path;  // `[2][1]`; empty when it is the values themselves.
  Value left;
  Value right;
};

// Owns every abstract value of one analysis. It is not thread-safe.
class Lattice {
 public:
  Lattice();
  Lattice(Lattice&&) noexcept;
  Lattice& operator=(Lattice&&) noexcept;
  ~Lattice();

  // An unknown value of a kind that has no parts, such as kEnv, kIntTuple or kBottom.
  Value Of(Kind kind);
  Value Scalar(ir::DType dtype);
  // Returns an i64 scalar that is constant, symbolic or unknown, as `size` is.
  Value Size(const ir::Dim& size);
  // Returns a tuple with the result of Size for each of `sizes`.
  Value Sizes(std::span<const ir::Dim> sizes);
  Value Tensor(ir::DType dtype, ir::Shape shape);
  Value Constant(const ir::Literal& literal);
  Value Tuple(std::vector<Value> items);
  // `tuple` with one item replaced. Time and memory grow with the logarithm of its length, for as
  // long as nothing asks for all the items, the type or the constant of the result.
  Value WithItem(Value tuple, size_t position, Value item);
  Value Dict(std::vector<std::string> names, std::vector<Value> items);
  // A reference that reads as `value`. `origin` is the tensor of the weight itself, which differs
  // from `value` only after MakeRef.
  Value Ref(int32_t weight, Value value, Value origin, bool sparse, bool detached = false);
  Value RefKey(int32_t weight);
  Value Key(int32_t identity, Value sensitivity, bool sparse);
  Value Tagged(Value inner);
  Value Function(CallableId function, ir::Type signature = {});
  // All that is known of a value of this type. A function in it is the empty set.
  Value FromType(const ir::Type& type);
  // Returns the one value that has these parts. The caller leaves the derived fields unset.
  Value Intern(Parts parts);

  // The least value above both; idempotent, commutative and associative. Null when there is none.
  Value Join(Value a, Value b);
  // The join of them all, which is bottom when there are none. A set of many functions is built in
  // less than quadratic time.
  Value JoinAll(std::span<const Value> values);
  // JoinAll of a tuple's items. It is worked out once for each tuple.
  Value JoinItems(Value tuple);
  // A tuple whose items are those of `tuple`, each joined with `value`, or null.
  Value JoinEachItem(Value tuple, Value value);
  // Finds the place at which `a` and `b` differ. Join must have failed on them.
  Conflict FindConflict(Value a, Value b);
  bool LiesWithin(Value a, Value b) { return Join(a, b) == b; }
  // Forgets scalar and tensor constants; never a key or a function's identity.
  Value DropConstants(Value value);
  // Keeps what `later` shares with `earlier`, and forgets only what changed. Where the two cannot
  // be joined, `later` stays.
  Value Widen(Value earlier, Value later);
  // `value` narrowed by an annotation. Null when nothing could have both types.
  Value Refine(Value value, const ir::Type& type);
  // Returns the value with each reference replaced by what it reads as, inside tuples too. This is
  // what a primitive that takes tensors sees.
  Value Read(Value value);
  // The type of a sensitivity of `value`.
  Value Sensitivity(Value value);
  // (indices, values, dense shape): the row-sparse form of a gradient for `table`.
  Value SparseRows(Value table);

  int32_t size() const;

 private:
  struct Store;

  std::unique_ptr<Store> store_;
};

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_LATTICE_H_
