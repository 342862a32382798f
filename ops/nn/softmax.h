// Steps that the gradients of softmax and of cross-entropy share.

#ifndef HYPHA_OPS_NN_SOFTMAX_H_
#define HYPHA_OPS_NN_SOFTMAX_H_

#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

// The sum along one axis, which is kept with size 1.
Term SumAlong(GradientBuilder& g, const Term& tensor, const Term& axis);

// The sensitivity of the logits, given that of their softmax.
Term ThroughSoftmax(GradientBuilder& g, const Term& softmax, const Term& dy, const Term& axis);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_NN_SOFTMAX_H_
