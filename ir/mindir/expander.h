// Translates one call at a time between MindSpore's operators and Hypha's primitives, by a table of
// graphs in the text form. A graph is copied inline with its parameters replaced by the call's
// operands, and other graphs of the table that it calls are copied in the same way.
//
// Words in lower case are worked out while copying, and leave no statement:
//
//   if(condition, a, b)    a or b; the other one is not copied
//   is(x, choices...)      whether x is a constant equal to a choice; strings in either case
//   refuse(reason)         fails, with "<operator>: <reason>"
//   kind(x)                "scalar", "tensor", "ref", "tuple", "none" or "other", by x's type
//   dtype(x), rank(x)      by x's type, or none when it does not say
//   sizes(x)               a tuple, with -1 for an unknown size, or none
//   length(t)              of a tuple, or none
//   constant(x)            whether x is one
//   boxed(x), boxed(x, dtype)   x, with the scalars of a constant as tensors of rank 0
//   unboxed(x)             a constant, with its tensors of rank 0 and 1 as scalars and tuples
//   map(@f, n, more...)    (@f(0, more...), ..., @f(n - 1, more...))
//   fold(@f, n, x, more...)   x = @f(i, x, more...) for each i below n
//   dtype_of_id(id), id_of_dtype(dtype)   MindSpore's numbers for dtypes
//
// Tuples and integer arithmetic on constants are folded too. Only named statements and those whose
// value is unused are copied in order; the rest are copied when something needs them.

#ifndef HYPHA_IR_MINDIR_EXPANDER_H_
#define HYPHA_IR_MINDIR_EXPANDER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// The type that a module records for an operand, or undetermined.
Type RecordedType(const Module& module, Operand operand);

// The primitive that a node calls, or an empty string.
std::string_view PrimitiveOf(const Module& module, const Node& node);

// What `kind`, `dtype`, `rank`, `sizes` or `length` gives for a value of this type.
Literal QueryType(std::string_view word, const Type& type);

class Expander {
 public:
  // `table` is our own text, so it parses.
  Expander(std::string_view table, Builder& builder);

  // Null when the table has no such graph.
  const Graph* Find(std::string_view name) const;

  // Appends to `graph`. Defaults stand in for arguments that are left off. Errors have no place.
  absl::StatusOr<Operand> Expand(const Graph& rule, std::vector<Operand> arguments, GraphId graph,
                                 Location location);

 private:
  using Frame = std::map<NodeId, Operand>;  // The copies of the nodes of one rule.

  absl::StatusOr<Operand> Inline(const Graph& rule, std::vector<Operand> arguments);
  absl::StatusOr<Operand> Copy(Operand operand, Frame& frame);
  absl::StatusOr<Operand> CopyCall(const Node& call, Frame& frame);
  absl::StatusOr<Operand> Repeat(bool is_map, std::vector<Operand> arguments);
  absl::StatusOr<Literal> Query(std::string_view word, std::span<const Operand> arguments) const;
  Operand Emit(std::string_view primitive, std::vector<Operand> arguments,
               std::vector<std::string> keywords);
  std::optional<Operand> Forward(std::string_view primitive,
                                 std::span<const Operand> arguments) const;
  Type ItemType(std::string_view primitive, std::span<const Operand> arguments) const;
  std::optional<Literal> Fold(std::string_view primitive, std::span<const Operand> arguments) const;
  const Node* TupleMaker(Operand operand) const;
  const Literal* LiteralOf(Operand operand) const;

  Module table_;
  std::map<std::string_view, const Graph*> rules_;
  std::vector<bool> is_used_;  // For each node of the table.
  Builder& builder_;
  GraphId graph_ = kNoGraph;
  Location location_;
  int64_t repeats_ = 0;
};

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_EXPANDER_H_
