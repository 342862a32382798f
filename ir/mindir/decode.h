// Turns MindIR's tensors, values and stored types, in either encoding, into Hypha's.
//
// Errors have no place. Tensor data is moved out of the message, so a model is in memory once.

#ifndef HYPHA_IR_MINDIR_DECODE_H_
#define HYPHA_IR_MINDIR_DECODE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "ir/literal.h"
#include "ir/mindir/mindir.pb.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir::mindir {

// Always a tensor type, whether or not there is a `ref_key`.
absl::StatusOr<Type> DecodeTensorType(const proto::Tensor& tensor);

// The size of the data that the tensor's type calls for.
absl::StatusOr<int64_t> ExpectedBytes(const proto::Tensor& tensor);

absl::StatusOr<Tensor> TakeTensor(proto::Tensor& tensor);

absl::StatusOr<Literal> TakeValue(proto::Attribute& attribute);

// Whether this attribute of a call is its stored type and not an option.
bool IsStoredType(const proto::Attribute& attribute);

absl::StatusOr<Type> DecodeType(const proto::Attribute& attribute);
absl::StatusOr<Type> DecodeType(const proto::ValueInfo& input);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_DECODE_H_
