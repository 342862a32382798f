// The arithmetic of sensitivities in SSA code: zeros, sums, and the row-sparse form.
//
// A reference to a `sparse_grad` weight has rows for its sensitivity: the tuple (indices, values,
// dense shape). Any other value's sensitivity is dense, inside a tuple too.

#ifndef HYPHA_PIPELINE_SSA_SUMS_H_
#define HYPHA_PIPELINE_SSA_SUMS_H_

#include <span>
#include <string>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Whether a sensitivity other than zero can reach a value of this type.
bool IsDifferentiable(Type type);
// Whether a value of this type can have a tangent other than zero, which an integer cannot.
bool HasTangent(Type type);
bool HasRows(Type type);
// Whether the type gives every size, as a number or by name.
bool HasFixedSizes(Type type);
// The types of the sensitivities of those `types` that are differentiable.
std::vector<Type> SensitivityTypes(abstract::Lattice& lattice, std::span<const Type> types);
// The key of a capture's entry in the sensitivity of a closure.
Operand KeyOf(abstract::Lattice& lattice, const Capture& capture);

// Adds two dense sensitivities of one value.
Operand Sum(Builder& builder, Operand a, Operand b);
// Returns a zero sensitivity for `primal`. It is row-sparse if values of `type` have such
// sensitivities.
Operand Zero(Builder& builder, Operand primal, Type type);
// Checks that a sensitivity or a tangent from the program has the shape of `primal`, which its type
// alone may not ensure.
Operand CheckSensitivity(Builder& builder, Operand given, Operand primal);
// A sensitivity of `primal` that does not exist, and fails with `reason` if it is ever computed.
Operand Missing(Builder& builder, Operand primal, std::string reason);

// Makes a row-sparse sensitivity of `table`. The shape of `rows` is that of `indices` followed by
// that of one row.
Operand SomeRows(Builder& builder, Operand table, Operand indices, Operand rows);
Operand AllRows(Builder& builder, Operand dense);
Operand NoRows(Builder& builder, Operand table);
// Adds one or more row-sparse sensitivities, by concatenating them.
Operand JoinRows(Builder& builder, std::span<const Operand> terms);
Operand DenseFromRows(Builder& builder, Operand table, Operand rows);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_SUMS_H_
