#include "pipeline/ssa/tape.h"

#include <optional>

#include "abstract/lattice.h"
#include "ir/binding.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"

namespace hypha::ssa {
namespace {

using abstract::Value;

Value InferRecord(ops::Call& call) {
  return call.lattice().Tensor(ir::DType::kI64, ir::Shape::UnknownSizes(1));
}

Value InferPush(ops::Call& call) { return call.lattice().Of(abstract::Kind::kEnv); }

Value InferNothing(ops::Call& call) { return call.Fail("its type must be written out"); }

}  // namespace

ops::Registry WithTapes(ops::Registry registry) {
  const ir::Parameter rest = {"values", std::nullopt, ir::ParameterKind::kRest};
  registry.Add({.name = kRecordName, .params = {"vector", "top", rest}, .infer = InferRecord});
  registry.Add(
      {.name = kRecordedName, .params = {"vector", "cursor", "offset"}, .infer = InferNothing});
  registry.Add({.name = kPushName, .params = {"stack", rest}, .infer = InferPush});
  registry.Add({.name = kPopName, .params = {"stack"}, .infer = InferNothing});
  registry.Add({.name = kStandInName, .params = {"shape"}, .infer = InferNothing});
  return registry;
}

}  // namespace hypha::ssa
