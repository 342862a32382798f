// Random numbers. They are pure functions of a key, so calls can be merged, moved and repeated.

#include "ir/dtype.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "ops/families.h"
#include "ops/random/signatures.h"

namespace hypha::ops {
namespace {

Value InferRandom(Call& call) {
  ReadInteger(call, kRandom.key);
  const ir::DType dtype = ReadDType(call, kRandom.dtype);
  if (!ir::IsFloat(dtype)) call.FailArgument(kRandom.dtype, "a float dtype");
  return TensorResult(call, dtype, ReadShape(call, kRandom.shape));
}

Value InferRandomKey(Call& call) {
  ReadInteger(call, kRandomKey.key);
  ReadInteger(call, kRandomKey.index);
  return UnlessFailed(call, call.lattice().Scalar(ir::DType::kI64));
}

}  // namespace

void AddRandom(Registry& registry) {
  registry.Add({
      .name = "RandomUniform",
      .params = kRandom.params(),
      .summary = "Numbers spread evenly over [0, 1). An integer `key` decides them, with any "
                 "number of threads; the generator is Philox4x32-10.",
      .infer = InferRandom,
      .flow = Flow::kZero,
  });
  registry.Add({
      .name = "RandomNormal",
      .params = kRandom.params(),
      .summary = "Numbers of the standard normal distribution, which an integer `key` decides.",
      .infer = InferRandom,
      .flow = Flow::kZero,
  });
  registry.Add({
      .name = "RandomKey",
      .params = kRandomKey.params(),
      .summary =
          "A new key, unrelated to `key` and to that of any other `index`. Take one for each draw.",
      .infer = InferRandomKey,
      .flow = Flow::kZero,
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
