// Turns Hypha's tensors, values and types into MindIR's, in the typed encoding.

#ifndef HYPHA_IR_MINDIR_ENCODE_H_
#define HYPHA_IR_MINDIR_ENCODE_H_

#include "ir/literal.h"
#include "ir/mindir/mindir.pb.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir::mindir {

// Protobuf reads no message that is nested 100 deep, so a deeper tuple is written in another way.
inline constexpr int kMaxEncodedNesting = 90;

void EncodeTensor(const Tensor& tensor, proto::Tensor& message);

void EncodeValue(const Literal& value, proto::Attribute& message);

// False for a type that the format cannot hold or that, like a function's, needs more than a Type.
// A reference is written as the tensor that it reads as.
bool EncodeType(const Type& type, proto::Attribute& message, int depth = 0);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_ENCODE_H_
