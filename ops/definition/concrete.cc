#include "ops/definition/concrete.h"

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "abstract/lattice.h"
#include "ir/limits.h"
#include "ops/definition/call.h"

namespace hypha::ops {
namespace {

// A loop whose shapes keep changing would otherwise intern values without end.
constexpr int kMaxRememberedValues = 128;

// Enough for the paddings of a tensor of the highest rank.
constexpr int64_t kMaxOptionElements = 2 * ir::kMaxRank;

}  // namespace

bool IsOptionTensor(ir::DType dtype, int64_t element_count) {
  return ir::IsInteger(dtype) && element_count <= kMaxOptionElements;
}

struct ConcreteRules::State {
  abstract::Lattice lattice;
  std::vector<Value> arguments;
};

ConcreteRules::ConcreteRules() : state_(std::make_unique<State>()) {}
ConcreteRules::~ConcreteRules() = default;

absl::StatusOr<ir::Type> ConcreteRules::ResultType(const Primitive& primitive,
                                                   std::span<const ConcreteArgument> arguments) {
  auto& [lattice, values] = *state_;
  if (lattice.size() > kMaxRememberedValues) lattice = abstract::Lattice();
  values.clear();
  for (const ConcreteArgument& argument : arguments) {
    values.push_back(argument.constant ? lattice.Constant(*argument.constant)
                                       : lattice.FromType(argument.type));
  }
  Call call(primitive, values, lattice);
  const Value result = primitive.infer(call);
  if (call.failed()) return absl::InvalidArgumentError(call.failure()->message);
  return result.type();
}

}  // namespace hypha::ops
