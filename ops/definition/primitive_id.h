// The primitives that the compiler's passes and the backend treat specially.

#ifndef HYPHA_OPS_DEFINITION_PRIMITIVE_ID_H_
#define HYPHA_OPS_DEFINITION_PRIMITIVE_ID_H_

#include <cstdint>
#include <string_view>

namespace hypha::ops {

enum class PrimitiveId : uint8_t {
  kOther,
  kAdd,
  kAssert,
  kAssignAdd,
  kAssignSub,
  kCheckpoint,
  kCustomGradient,
  kDepend,
  kEnvAdd,
  kEnvGetItem,
  kEnvHas,
  kEnvOf,
  kEnvSetItem,
  kGetRefOrigin,
  kIdentity,
  kJvp,
  kLoad,
  kMakeRef,
  kMakeRefKey,
  kMakeTuple,
  kMul,
  kNewEnv,
  kNoGradient,
  kOnesLike,
  kRefToEmbed,
  kRequires,
  kShape,
  kStopGradient,
  kStridedSlice,
  kStridedSliceGrad,
  kSub,
  kSwitch,
  kTensorToScalar,
  kTupleGetItem,
  kTupleSetItem,
  kUnreachable,
  kUpdateSlice,
  kValueAndGrad,
  kVmap,
  kWithoutGradient,
  kZerosLike,
};

struct NamedPrimitiveId {
  PrimitiveId id;
  std::string_view name;
};

// The registry gives a primitive its id when the primitive is added.
inline constexpr NamedPrimitiveId kPrimitiveIds[] = {
    {PrimitiveId::kAdd, "Add"},
    {PrimitiveId::kAssert, "Assert"},
    {PrimitiveId::kAssignAdd, "AssignAdd"},
    {PrimitiveId::kAssignSub, "AssignSub"},
    {PrimitiveId::kCheckpoint, "Checkpoint"},
    {PrimitiveId::kCustomGradient, "CustomGradient"},
    {PrimitiveId::kDepend, "Depend"},
    {PrimitiveId::kEnvAdd, "EnvAdd"},
    {PrimitiveId::kEnvGetItem, "EnvGetItem"},
    {PrimitiveId::kEnvHas, "EnvHas"},
    {PrimitiveId::kEnvOf, "EnvOf"},
    {PrimitiveId::kEnvSetItem, "EnvSetItem"},
    {PrimitiveId::kGetRefOrigin, "GetRefOrigin"},
    {PrimitiveId::kIdentity, "Identity"},
    {PrimitiveId::kJvp, "Jvp"},
    {PrimitiveId::kLoad, "Load"},
    {PrimitiveId::kMakeRef, "MakeRef"},
    {PrimitiveId::kMakeRefKey, "MakeRefKey"},
    {PrimitiveId::kMakeTuple, "MakeTuple"},
    {PrimitiveId::kMul, "Mul"},
    {PrimitiveId::kNewEnv, "NewEnv"},
    {PrimitiveId::kNoGradient, "NoGradient"},
    {PrimitiveId::kOnesLike, "OnesLike"},
    {PrimitiveId::kRefToEmbed, "RefToEmbed"},
    {PrimitiveId::kRequires, "Requires"},
    {PrimitiveId::kShape, "Shape"},
    {PrimitiveId::kStopGradient, "StopGradient"},
    {PrimitiveId::kStridedSlice, "StridedSlice"},
    {PrimitiveId::kStridedSliceGrad, "StridedSliceGrad"},
    {PrimitiveId::kSub, "Sub"},
    {PrimitiveId::kSwitch, "Switch"},
    {PrimitiveId::kTensorToScalar, "TensorToScalar"},
    {PrimitiveId::kTupleGetItem, "TupleGetItem"},
    {PrimitiveId::kTupleSetItem, "TupleSetItem"},
    {PrimitiveId::kUnreachable, "Unreachable"},
    {PrimitiveId::kUpdateSlice, "UpdateSlice"},
    {PrimitiveId::kValueAndGrad, "ValueAndGrad"},
    {PrimitiveId::kVmap, "Vmap"},
    {PrimitiveId::kWithoutGradient, "WithoutGradient"},
    {PrimitiveId::kZerosLike, "ZerosLike"},
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_PRIMITIVE_ID_H_
