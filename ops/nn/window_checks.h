// Checks that the rules of all convolutions and poolings share.

#ifndef HYPHA_OPS_NN_WINDOW_CHECKS_H_
#define HYPHA_OPS_NN_WINDOW_CHECKS_H_

#include <cstdint>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/call.h"

namespace hypha::ops {

// Whether a size may be from `least` to kMaxWindowOption.
bool RequireWithinLimits(Call& call, const ir::Dim& size, int64_t least);

// The float dtype that the first two arguments must share.
ir::DType ReadConvolutionDType(Call& call);

ir::Dim ReadGroups(Call& call, int index);

// The shape of an image or filter, and the argument that gave it.
struct Operand {
  ir::Shape shape;
  int source = 0;
};

// Requires that both shapes have two axes or more.
void CheckChannels(Call& call, const Operand& image, const Operand& filter, const ir::Dim& groups);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_NN_WINDOW_CHECKS_H_
