#include "ir/mindir/operators.h"

#include <algorithm>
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
    {"ScalarAdd", "Add"}, {"ScalarSub", "Sub"}, {"ScalarMul", "Mul"}, {"ScalarDiv", "Div"},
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
    {"DivMods", "DivMod"},
};

constexpr std::string_view kSameAsPrimitives[] = {
    "Abs", "Add", "Assign", "AssignAdd", "AssignSub", "BroadcastGradientArgs", "Cos", "Div",
    "EnvAdd", "EnvGetItem", "EnvSetItem", "Equal", "Erf", "Flatten", "FloorDiv", "GeLU", "Greater",
    "GreaterEqual", "Identity", "J", "RefToEmbed", "Less", "LessEqual", "Load", "LogicalAnd", "LogicalNot",
    "LogicalOr", "MakeTuple", "Maximum", "Minimum", "Mul", "Neg", "NewEnv", "NonZero", "NotEqual",
    "OnesLike", "Partial", "Pow", "Rank", "ReLU", "ReLU6", "Rsqrt", "ScatterAdd", "Select", "Shape",
    "Sigmoid", "Sin", "Size", "Sqrt", "Square", "StopGradient", "Sub", "Switch", "SwitchLayer",
    "Tanh", "TensorToScalar", "TupleGetItem", "TupleLen", "TupleSetItem", "ZerosLike",
};
// clang-format on

}  // namespace

std::string_view CanonicalOperator(std::string_view name) {
  const auto* found =
      std::ranges::find(kSynonyms, name, [](const auto& pair) { return pair.first; });
  return found == std::end(kSynonyms) ? name : found->second;
}

bool IsSameAsPrimitive(std::string_view name) {
  return std::ranges::count(kSameAsPrimitives, name) != 0;
}

}  // namespace hypha::ir::mindir
