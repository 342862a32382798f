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

Value InferRecorded(ops::Call& call) { return call.lattice().DropConstants(call[3]); }

Value InferStandIn(ops::Call& call) {
  return call.lattice().Tensor(call[1].constant()->dtype(),
                               ir::Shape::UnknownSizes(static_cast<int>(call[0].item_count())));
}

}  // namespace

ops::Registry WithTapes(ops::Registry registry) {
  registry.Add({.name = kRecordName,
                .params = {"tape", "top", {"numbers", std::nullopt, ir::ParameterKind::kRest}},
                .infer = InferRecord});
  registry.Add({.name = kRecordedName,
                .params = {"tape", "cursor", "offset", "like"},
                .infer = InferRecorded});
  registry.Add({.name = kStandInName, .params = {"shape", "dtype"}, .infer = InferStandIn});
  return registry;
}

}  // namespace hypha::ssa
