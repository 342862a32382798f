// The arithmetic of sensitivities in flat code: zeros, sums, and the row-sparse form.
//
// A reference to a `sparse_grad` weight has rows for its sensitivity: the tuple (indices, values,
// dense shape). Any other value's sensitivity is dense, inside a tuple too.

#ifndef HYPHA_PIPELINE_FLAT_SUMS_H_
#define HYPHA_PIPELINE_FLAT_SUMS_H_

#include <span>
#include <vector>

#include "pipeline/flat/builder.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline::flat {

// Whether a sensitivity other than zero can reach a value of this type.
bool IsDifferentiable(Value type);
bool HasRows(Value type);
// Whether the type gives every size, as a number or by name.
bool HasFixedSizes(Value type);
// The types of the sensitivities of those `types` that are differentiable.
std::vector<Value> SensitivityTypes(abstract::Lattice& lattice, std::span<const Value> types);
// The key of a capture's entry in the sensitivity of a closure.
Atom KeyOf(abstract::Lattice& lattice, const Capture& capture);

// Of two dense sensitivities of one value.
Atom Sum(Builder& builder, Atom a, Atom b);
// The zero for `primal`, in the form that a value of `type` takes.
Atom Zero(Builder& builder, Atom primal, Value type);

// `rows` has the shape of `indices`, then that of one row of `table`.
Atom SomeRows(Builder& builder, Atom table, Atom indices, Atom rows);
Atom AllRows(Builder& builder, Atom dense);
Atom NoRows(Builder& builder, Atom table);
// The sum of one or more.
Atom JoinRows(Builder& builder, std::span<const Atom> terms);
Atom DenseFromRows(Builder& builder, Atom table, Atom rows);

}  // namespace hypha::pipeline::flat

#endif  // HYPHA_PIPELINE_FLAT_SUMS_H_
