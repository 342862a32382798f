// How an inference rule reads its arguments, each of which may be known only in part.
//
// A reader that finds the wrong kind of value fails the call and answers as if nothing were known.
// Since a rule must cope with that answer anyway, it reads straight on, and ends in TensorResult.

#ifndef HYPHA_OPS_DEFINITION_ARGUMENTS_H_
#define HYPHA_OPS_DEFINITION_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/call.h"

namespace hypha::ops {

// Each of these gives a tensor or, where the name allows it, a scalar.
Value ReadTensor(Call& call, int index);
Value ReadFloatTensor(Call& call, int index);
Value ReadScalarOrTensor(Call& call, int index);
Value ReadIndices(Call& call, int index);  // An integer scalar or tensor.
Value ReadNumber(Call& call, int index);   // A scalar, or a tensor of rank 0.

// The items of a tuple of one or more tensors, or else scalars if allowed, that have one dtype.
std::vector<Value> ReadItems(Call& call, int index, bool allow_scalars = false);

// The shape of a tensor that must have this rank. The answer always has it.
ir::Shape ReadShapeOfRank(Call& call, int index, int rank);

// An element of a constant scalar or tensor, as ir::ElementToIndex gives it.
int64_t IndexIn(const ir::Literal& constant, int64_t element = 0);

// An integer scalar, or an integer tensor of rank 0.
ir::Dim ReadInteger(Call& call, int index);
// The same, which must be at least `least`.
ir::Dim ReadIntegerAtLeast(Call& call, int index, int64_t least);

// These give nothing when the value is not known.
std::optional<bool> ReadBool(Call& call, int index);
std::optional<std::string> ReadString(Call& call, int index);
// An axis of `shape`, counted from the front. Not known either when the rank is not.
std::optional<int> ReadAxis(Call& call, int index, const ir::Shape& shape);

// It fails unless the dtype is known at compile time.
ir::DType ReadDType(Call& call, int index);

// A list of integers as far as it is known.
struct Integers {
  bool has_length = false;
  std::vector<ir::Dim> items;

  int size() const { return static_cast<int>(items.size()); }  // Requires has_length.
  // Nothing unless all of them are numbers.
  std::optional<std::vector<int64_t>> Constants() const;
  std::string ToString() const;  // `(2, ?, N)`.
};

// An integer, a tuple of them, or an integer tensor of rank 0 or 1. Nothing for any other value.
std::optional<Integers> AsIntegers(Value value);
// The same, of at most ir::kMaxRank items.
Integers ReadIntegers(Call& call, int index);
// The same, none of them negative.
ir::Shape ReadShape(Call& call, int index);
// The same, naming distinct axes of `shape`: in the order given, and counted from the front.
// Nothing when one of them, or the rank, is not known.
std::optional<std::vector<int>> ReadAxes(Call& call, int index, const ir::Shape& shape);

// The name of the parameter that takes this argument.
const std::string& ParameterName(const Call& call, int index);

// A rule's last step. Gives poison when the call has failed, and refuses a shape past the limits on
// rank and elements.
Value TensorResult(Call& call, ir::DType dtype, ir::Shape shape);
// `result`, or poison when the call has failed.
Value UnlessFailed(Call& call, Value result);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_ARGUMENTS_H_
