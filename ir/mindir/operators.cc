#include "ir/mindir/operators.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

namespace hypha::ir::mindir {
namespace {

// clang-format off
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    // Older names.
    {"TensorAdd", "Add"}, {"GatherV2", "Gather"}, {"make_tuple", "MakeTuple"},
    {"tuple_getitem", "TupleGetItem"}, {"switch", "Switch"}, {"switch_layer", "SwitchLayer"},
    {"stop_gradient", "StopGradient"}, {"Gelu", "GeLU"}, {"Pack", "Stack"},
    {"env_getitem", "EnvGetItem"}, {"env_setitem", "EnvSetItem"}, {"env_add", "EnvAdd"},
    {"EnvironGet", "EnvGetItem"}, {"EnvironSet", "EnvSetItem"}, {"EnvironAdd", "EnvAdd"},
    {"EnvironCreate", "NewEnv"}, {"DynamicShape", "TensorShape"},
    // Lists are tuples.
    {"make_list", "MakeTuple"}, {"MakeList", "MakeTuple"}, {"RealMakeTuple", "MakeTuple"},
    {"list_getitem", "TupleGetItem"}, {"ListGetItem", "TupleGetItem"},
    {"RealTupleGetItem", "TupleGetItem"}, {"tuple_setitem", "TupleSetItem"},
    {"list_setitem", "TupleSetItem"}, {"sequence_len", "TupleLen"}, {"ListToTuple", "Identity"},
    {"TupleToList", "Identity"}, {"tuple_equal", "SequenceEqual"}, {"list_equal", "SequenceEqual"},
    // Scalars need no operators of their own.
    {"ScalarDiv", "Div"},
    {"ScalarFloorDiv", "FloorDiv"}, {"ScalarFloordiv", "FloorDiv"}, {"ScalarMod", "FloorMod"},
    {"ScalarPow", "Pow"}, {"ScalarUsub", "Neg"}, {"ScalarUadd", "Identity"}, {"ScalarEq", "Equal"},
    {"ScalarLt", "Less"}, {"ScalarLe", "LessEqual"}, {"ScalarGt", "Greater"},
    {"ScalarGe", "GreaterEqual"}, {"ScalarMax", "Maximum"}, {"ScalarMin", "Minimum"},
    {"BoolNot", "LogicalNot"}, {"bool_not", "LogicalNot"}, {"bool_and", "LogicalAnd"},
    {"bool_or", "LogicalOr"}, {"Muls", "Mul"}, {"Divs", "Div"}, {"AddScalar", "AddExt"},
    {"AddsExt", "AddExt"}, {"SubScalar", "SubExt"}, {"PowTensorScalar", "Pow"},
    {"PowScalarTensor", "Pow"}, {"FloorDivScalar", "FloorDiv"}, {"FloorDivide", "FloorDiv"},
    {"FloorDivides", "FloorDiv"}, {"RemainderTensorScalar", "FloorMod"},
    {"RemainderTensorTensor", "FloorMod"}, {"RemainderScalarTensor", "FloorMod"},
    {"FmodScalar", "Mod"}, {"FmodTensor", "Mod"}, {"TruncateMod", "Mod"}, {"EqScalar", "Equal"},
    {"LessScalar", "Less"}, {"GreaterEqualScalar", "GreaterEqual"},
    {"MaskedFillScalar", "MaskedFill"}, {"MaskedFillTensor", "MaskedFill"},
    {"ClampScalar", "Clamp"}, {"ClampTensor", "Clamp"},
    // Tensors are values, so a view and a copy are the same.
    {"TensorMove", "Clone"}, {"Contiguous", "Clone"}, {"View", "Reshape"},
    {"TransposeView", "Transpose"}, {"ExpandDimsView", "ExpandDims"},
    {"BroadcastToView", "BroadcastTo"}, {"SplitWithSizeView", "SplitWithSize"},
    {"SplitTensorView", "SplitTensor"}, {"ChunkView", "Chunk"}, {"NarrowView", "Narrow"},
    {"SliceExtView", "SliceExt"}, {"UnstackExtView", "Unstack"},
    // Others.
    {"SelectV2", "Select"}, {"StackExt", "Stack"}, {"BatchMatMulExt", "MatMulExt"},
    {"Mm", "MatMulExt"}, {"FillV2", "FillTensor"}, {"FillScalar", "FillTensor"},
    {"Conv2DTranspose", "Conv2DBackpropInput"}, {"ResizeBilinear", "ResizeBilinearV2"},
    {"ResizeNearestNeighbor", "ResizeNearestNeighborV2"}, {"DynamicBroadcastTo", "BroadcastTo"},
    {"ResizeNearestNeighborGrad", "ResizeNearestNeighborV2Grad"}, {"OneHotExt", "OneHot"},
    {"DivMods", "DivMod"}, {"Inv", "Reciprocal"}, {"InvGrad", "ReciprocalGrad"},
    {"AcosExt", "ACos"}, {"AsinExt", "Asin"}, {"AtanExt", "Atan"}, {"Atan2Ext", "Atan2"},
    {"AcoshExt", "Acosh"}, {"AsinhExt", "Asinh"}, {"EluExt", "Elu"}, {"MishExt", "Mish"},
    {"SeLUExt", "SeLU"}, {"SoftShrinkGrad", "HShrinkGrad"}, {"Rint", "Round"}, {"Repeat", "Tile"},
    {"BitwiseAndTensor", "BitwiseAnd"}, {"BitwiseAndScalar", "BitwiseAnd"},
    {"BitwiseOrTensor", "BitwiseOr"}, {"BitwiseOrScalar", "BitwiseOr"},
    {"BitwiseXorTensor", "BitwiseXor"}, {"BitwiseXorScalar", "BitwiseXor"},
    {"BitwiseNot", "Invert"}, {"ConstantPadND", "PadV3"}, {"DiagonalView", "Diagonal"},
    {"ScatterNonAliasingAdd", "ScatterNdAdd"}, {"Dropout3D", "Dropout2D"},
    // An operator that works in place is translated as the one that computes the new value.
    {"InplaceAddExt", "AddExt"}, {"InplaceAddsExt", "AddExt"}, {"InplaceSubExt", "SubExt"},
    {"InplaceSubScalar", "SubExt"}, {"InplaceMul", "Mul"}, {"InplaceMuls", "Mul"},
    {"InplaceDiv", "Div"}, {"InplaceDivs", "Div"}, {"InplaceDivMod", "DivMod"},
    {"InplaceDivMods", "DivMod"}, {"InplaceFloorDivide", "FloorDiv"},
    {"InplaceFloorDivides", "FloorDiv"}, {"InplaceRemainderTensorScalar", "FloorMod"},
    {"InplaceRemainderTensorTensor", "FloorMod"}, {"InplaceReLU", "ReLU"}, {"InplaceTanh", "Tanh"},
    {"InplaceSigmoid", "Sigmoid"}, {"InplaceSiLU", "SiLU"}, {"InplaceElu", "Elu"},
    {"InplaceSign", "Sign"}, {"InplaceExp", "Exp"}, {"InplaceLog", "Log"}, {"InplaceFloor", "Floor"},
    {"InplaceClampScalar", "Clamp"}, {"InplaceClampTensor", "Clamp"}, {"InplaceHardtanh", "Clamp"},
    {"InplaceMaskedFillScalar", "MaskedFill"}, {"InplaceMaskedFillTensor", "MaskedFill"},
    {"InplaceMaskedScatter", "MaskedScatter"}, {"InplaceScatterSrc", "Scatter"},
    {"InplaceCopy", "Copy"}, {"InplaceFillScalar", "Copy"}, {"InplaceFillTensor", "Copy"},
    {"InplaceZero", "ZerosLike"}, {"InplaceStopGradient", "StopGradient"},
};

constexpr std::string_view kStructural[] = {
    "Assign", "AssignAdd", "AssignSub", "BroadcastGradientArgs", "EnvAdd", "EnvGetItem",
    "EnvSetItem", "Identity", "J", "Load", "MakeTuple", "NewEnv", "Partial", "Rank", "RefToEmbed",
    "Shape", "Size", "StopGradient", "Switch", "SwitchLayer", "TensorToScalar", "TupleGetItem",
    "TupleLen", "TupleSetItem",
};
// clang-format on

}  // namespace

std::span<const std::pair<std::string_view, std::string_view>> Synonyms() { return kSynonyms; }

std::span<const std::string_view> StructuralOperators() { return kStructural; }

std::string_view CanonicalOperator(std::string_view name) {
  const auto* found =
      std::ranges::find(kSynonyms, name, [](const auto& pair) { return pair.first; });
  return found == std::end(kSynonyms) ? name : found->second;
}

bool IsStructural(std::string_view name) { return std::ranges::count(kStructural, name) != 0; }

}  // namespace hypha::ir::mindir
