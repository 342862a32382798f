// Steps that many gradient rules share. Each is right whatever is known of the shapes, and emits
// fewer calls when more is known.

#ifndef HYPHA_OPS_DEFINITION_GRADIENT_HELPERS_H_
#define HYPHA_OPS_DEFINITION_GRADIENT_HELPERS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

// Undoes broadcasting: sums `sensitivity` down to the shape of `operand`. `other` is the shape that
// the operand was broadcast against, which can prove that an unknown size was not stretched.
Term SumOverBroadcast(const Term& sensitivity, const Term& operand,
                      const ir::Shape& other = ir::Shape::UnknownRank());

// Reshapes `tensor` to the shape of `model`.
Term ReshapeLike(const Term& tensor, const Term& model);
// The same for a tensor that has this shape when run, though analysis may not see it.
Term KnownToBeLike(const Term& tensor, const Term& model);

// An f16 or bf16 as an f32, for steps whose intermediates need that. Any other value is left alone.
Term WidenHalf(const Term& number);

// Whether a conversion is constant between its jumps, so that no sensitivity crosses it: one to
// bool, or from a float to an integer.
bool IsStepFunction(ir::DType from, ir::DType to);

// Calls `primitive` with `operands`, and then the forward call's arguments from `first_option` on.
Term CallWithOptions(GradientBuilder& g, int first_option, std::string_view primitive,
                     std::vector<Term> operands);

// A tuple of i64.
Term IntegerTuple(std::span<const int64_t> values);
// The value of a scalar option, when it is known.
std::optional<int64_t> KnownInteger(const Term& term);
// Chooses by a bool option: at once when it is known, and otherwise when the program runs.
Term Pick(GradientBuilder& g, const Term& flag, const Term& on_true, const Term& on_false);
// An integer scalar or tensor of rank 0, as an i64 scalar.
Term AsI64(const Term& integer);
// An axis of `tensor` as an i64 counted from the front.
Term AxisFromFront(const Term& axis, const Term& tensor);
// The size of `tensor` along an axis that is counted from the front.
Term SizeAlong(const Term& tensor, const Term& axis);

// A shape or a list of axes as an i64 vector, so that a rule can compute with it at any rank.
Term AsVector(const Term& integers);
// Such a vector, written as a tuple if it is known.
Term AsTupleIfKnown(const Term& vector);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_GRADIENT_HELPERS_H_
