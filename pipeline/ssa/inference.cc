#include "pipeline/ssa/inference.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ops/definition/call.h"
#include "ops/definition/failure.h"

namespace hypha::ssa {
namespace {

// SSA code makes functions and keys by other means than primitives, so only weights are left.
class WeightsOnly final : public ops::InferenceHost {
 public:
  explicit WeightsOnly(const Module& module) : module_(module) {}
  std::span<const ir::Weight> weights() const override { return module_.weights; }
  Type Wrap(ops::Wrapper, std::span<const Type>) override { return {}; }
  std::optional<int32_t> KeyOfArgument() override { return std::nullopt; }
  int32_t NumberedKey(int64_t) override { return abstract::kUnknownIdentity; }

 private:
  const Module& module_;
};

absl::InlinedVector<Type, 8> ArgumentsOfRule(const Module& module, const ops::Primitive& primitive,
                                             std::span<const Operand> operands) {
  absl::InlinedVector<Type, 8> types;
  for (const Operand& operand : operands) {
    const bool is_kept = primitive.KeepsReference(static_cast<int>(types.size()));
    types.push_back(is_kept ? operand.type : module.lattice.Read(operand.type));
  }
  return types;
}

bool IsHiddenFromRules(const Operand& operand) {
  return operand.type.Is(Kind::kPoison) || operand.type.parts().holds_undetermined;
}

}  // namespace

absl::StatusOr<Type> InferType(const Module& module, const ops::Primitive& primitive,
                               std::span<const Operand> operands) {
  if (const auto hidden = std::ranges::find_if(operands, IsHiddenFromRules);
      hidden != operands.end()) {
    return hidden->type.Is(Kind::kPoison) ? hidden->type : module.lattice.Of(Kind::kUndetermined);
  }
  // Gradient rules ask the same few questions again and again.
  Inferred asked = {&primitive};
  Inferred* recent = nullptr;
  if (operands.size() <= asked.operands.size() && !primitive.is_custom) {
    std::ranges::transform(operands, asked.operands.begin(), &Operand::type);
    recent = &module.inferred[absl::HashOf(&primitive, asked.operands) % module.inferred.size()];
    if (recent->primitive == &primitive && recent->operands == asked.operands)
      return recent->result;
  }
  const auto types = ArgumentsOfRule(module, primitive, operands);
  WeightsOnly host(module);
  ops::Call call(primitive, types, module.lattice, &host);
  const Type type = primitive.infer(call);
  if (!type || type.Is(Kind::kPoison)) call.Fail("it has no type here");
  if (call.failed()) return absl::InvalidArgumentError(call.failure()->message);
  if (recent != nullptr) *recent = {&primitive, asked.operands, type};
  return type;
}

bool MayFail(const Module& module, const ops::Primitive& primitive,
             std::span<const Operand> operands, Type type) {
  if (std::ranges::any_of(operands, IsHiddenFromRules)) return true;
  const auto types = ArgumentsOfRule(module, primitive, operands);
  WeightsOnly host(module);
  return ops::MayFail(ops::Call(primitive, types, module.lattice, &host), type,
                      [&](const ir::SizeCondition& condition) {
                        return module.requirements.contains(condition.ToString());
                      });
}

}  // namespace hypha::ssa
