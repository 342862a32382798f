#include "tests/generated/grammar.h"

#include <span>
#include <string_view>

namespace hypha::generated {

std::span<const Pattern> Leaves() {
  static constexpr Pattern kLeaves[] = {
      {"S", "%s"},
      {"S", "f64[]{0.75}"},
      {"S", "f64[]{1}"},
      {"S", "f64[]{0}"},
      {"PD", "%p"},
      {"PD", "f64[2]{0.5, -1.25}"},
      {"P", "Load(%a)"},
      {"P", "Load(%b)"},
      {"VD", "%x"},
      {"V", "%y"},
      {"D", "f64[0]{}"},
      {"M", "%m"},
      {"F", "%r"},
      {"F", "1.0"},
      {"F", "-0.625"},
      {"I", "%n"},
      {"I", "0"},
      {"I", "1"},
      {"I", "3"},
      {"B", "%c"},
      {"B", "Less(%n, 2)"},
      {"B", "true"},
      {"U", "(%x, (%s, 2))"},
      {"RA", "%a"},
      {"R", "%b"},
      {"A", "MakeRef(GetRefKey(%a), %p, %a)"},
      {"fpm", "Tanh"},
      {"fpm", "Identity"},
      {"fpm", "@wave"},
  };
  return kLeaves;
}

std::span<const Pattern> Compounds() {
  static constexpr Pattern kCompounds[] = {
      {"SPVMDF", "Tanh($T)"},
      {"SPVMDF", "Neg($T)"},
      {"SPVMDF", "@wave($T)"},
      {"SPVMD", "ReLU(Sub($T, 0.3137))"},
      {"SPVMD", "Sigmoid($T)"},
      {"SPVMDF", "Mul($T, Sin($F))"},
      {"SPVMD", "Mul(Cos($S), $T)"},
      {"SPVMD", "Add($T, $S)"},
      {"SPVMFI", "Add($T, $T)"},
      {"SPVMFI", "Sub($T, $T)"},
      {"SPVMF", "Mul(Tanh($T), $T)"},
      {"SPVMF", "Div($T, Add(2, Cos($T)))"},
      {"SPVM", "@blend($T, other=$T)"},
      {"SPVM", "AddN(($T, $T))"},
      {"SPVM", "Select(Greater($T, 0.3137), $T, $T)"},
      {"SPVMD", "OnesLike($T)"},
      {"SPVMDFIBURAfpm", "Switch($B, $T, $T)"},
      {"SPVMDFIURAfpm", "TupleGetItem(($T, $T), Mod($I, 2))"},
      {"SPVMDFIBRAfpm", "Depend($T, $S)"},
      {"SPVMDFIURAfpm", "@first($T, $P, $I)"},
      // If this used the 0.3137 of ReLU and Select, its result would often lie on their kinks.
      {"SPVMD", "Maximum($T, 0.2719)"},
      {"SPVMDF", "Sqrt(Add(1, Square($T)))"},
      {"SPVMD", "TupleGetItem(HyperMap(Sin, ($S, $T)), 1)"},
      {"SPVMDFIURAfpm", "@named(other=$I, item=$T)"},
      {"SPVM", "Add(ZerosLike($T), $T)"},
      {"SPVMD", "Mul($T, 1)"},
      {"S", "ReduceSum($V)"},
      {"S", "ReduceProd(Tanh($P))"},
      {"S", "ReduceSum(StridedSlice($D, (1,), (9,), (2,)))"},
      {"P", "GetRefValue($R)"},
      {"P", "Slice(Concat(($P, $D)), (0,), (2,))"},
      {"P", "TupleGetItem(Split(Tile($P, (2,)), 0, 2), 1)"},
      {"M", "LogSoftmax($M)"},
      {"M", "BiasAdd(Reshape($M, (-1, 2)), $P)"},
      {"D", "Pad($D, ((1, 0),))"},
      {"D", "Gather($P, Cast(Greater($V, 0.3137), i32))"},
      {"F", "Cast(Cast(Cast($I, i8), f32), f64)"},
      {"S", "Tanh(ReduceSum($D))"},
      {"S", "ReduceMean($P)"},
      {"S", "Gather($P, Mod($I, 2))"},
      {"S", "ScalarToTensor($F, f64)"},
      {"S", "TupleGetItem(TupleGetItem($U, 1), 0)"},
      {"S", "$f($S)"},
      {"S", "@twice($p, $S)"},
      {"P", "Load($R)"},
      {"P", "Load($A)"},
      // EnvSetItem takes only a known key.
      {"P", "EnvGetItem(EnvSetItem(NewEnv(), RefToEmbed($A), $P), RefToEmbed(%a), %p)"},
      {"S", "ReduceSum(EnvGetItem(EnvSetItem(NewEnv(), RefToEmbed($A), %p), RefToEmbed($R), $P))"},
      {"A", "MakeRef(GetRefKey($A), $P, %a)"},
      {"P", "Mul($R, Tanh($P))"},
      {"P", "Neg(Switch($B, $R, $P))"},
      {"P", "Stack(($S, $S))"},
      {"P", "ReduceSum($M, 0)"},
      {"P", "Softmax($P)"},
      {"P", "Gather(%table, Mod($I, 3))"},
      {"V", "ReduceSum($M, 1)"},
      {"V", "Reshape(MatMul($M, Reshape(Tanh($P), (2, 1))), (-1,))"},
      {"V", "BroadcastTo($S, Shape($V))"},
      {"V", "TupleGetItem($U, 0)"},
      {"V", "@twice($m, $V)"},
      {"M", "Stack(($V, $V), 1)"},
      {"M", "Add($M, $P)"},
      {"M", "Mul(ExpandDims($V, 1), Tanh($P))"},
      {"M", "Transpose(Reshape($M, (2, Size(%x))), (1, 0))"},
      {"D", "Concat(($D, $V))"},
      {"D", "Concat(($P, $D))"},
      {"D", "Reshape($M, (-1,))"},
      {"D", "Fill(f64, (Mod($I, 3),), 0.5)"},
      {"F", "TensorToScalar($S)"},
      {"F", "Cast(Mod($I, 3), f64)"},
      {"I", "Size($D)"},
      {"I", "TupleGetItem(Shape($M), 0)"},
      {"I", "Mod(Mul($I, $I), 7)"},
      {"I", "TupleGetItem(TupleGetItem($U, 1), 1)"},
      {"B", "Less($I, $I)"},
      {"B", "Greater(TensorToScalar($S), 0.3137)"},
      {"B", "LogicalOr($B, Equal($I, 1))"},
      {"U", "($V, ($S, $I))"},
      {"U", "TupleSetItem($U, 0, $V)"},
      {"fpm", "Partial(Add, $S)"},
      {"fpm", "Partial(@twice, $T)"},
      {"p", "$f"},
  };
  return kCompounds;
}

std::span<const Pattern> Risks() {
  static constexpr Pattern kRisks[] = {
      {"D", "Gather($P, Add(%n, Mod($I, 2)))"},
      {"D", "@pair(Fill(f64, (Add(%n, Mod($I, 2)),), 0.5))"},
      {"D", "@two(Fill(f64, (%n,), $F))"},
      {"D", "Add($P, Fill(f64, (%n,), 0.5))"},
      {"D", "Neg(Mul(Fill(f64, (%n,), 0.5), $P))"},
      {"D", "AddN(($P, Fill(f64, (%n,), 0.5)))"},
      {"D", "MatMul(Reshape($P, (1, 2)), Fill(f64, (%n, 1), 0.5))"},
      {"D", "Concat((Reshape($P, (1, 2)), Fill(f64, (1, %n), 0.5)))"},
      {"D", "Reshape(Fill(f64, (%n,), $F), (2,))"},
      {"D", "BroadcastTo(Fill(f64, (%n,), 0.5), (2,))"},
      {"D", "Slice($P, (%n,), (1,))"},
      {"D", "ReduceMax(Fill(f64, (%n,), $F))"},
      {"D", "Fill(f64, (Sub(%n, 1),), 0.5)"},
      {"D", "TupleGetItem(($S, $S), %n)"},
      {"D", "Switch(Fill(f64, (%n,), 1), %s, $S)"},
      {"", "Switch(Fill(f64, (%n,), 1), @wave, $f)"},
      {"", "SwitchLayer(%n, ($f, @wave))"},
      {"", "TupleSetItem((%s, $S), %n, %s)"},
      {"", "FloorDiv($I, Sub(%n, 1))"},
      {"", "Mod(0, %n)"},
      {"", "Assert(Less(%n, 3), \"too large\")"},
  };
  return kRisks;
}

std::span<const std::string_view> Writes() {
  static constexpr std::string_view kWrites[] = {
      "Assign($R, $P)",
      "AssignAdd($R, Tanh($P))",
      "AssignSub($R, Tanh($R))",
      "Assign($R, $R)",
      "StateSetItem(GetRefKey($R), $P)",
      "ScatterAdd(%table, i64[2]{2, 0}, Stack((Tanh($P), %p)))",
  };
  return kWrites;
}

std::string_view WeightDefinitions() {
  return "weight %a: f64[2] = f64[2]{0.25, -0.5}\n"
         "weight %b: f64[2] = f64[2]{1.5, 0.125}\n"
         "weight %table: f64[3,2] sparse_grad = f64[3,2]{0.1, 0.2, -0.6, 0.4, 0.9, -0.7}\n";
}

std::span<const std::string_view> HelperGraphs() {
  static constexpr std::string_view kGraphs[] = {
      "graph @wave(%z) { return Mul(%z, Cos(%z)) }\n",
      "graph @twice(%f, %z) { return Tanh(%f(%f(%z))) }\n",
      "graph @named(**%all) { return DictGetItem(%all, \"item\") }\n",
      "graph @pair(%z: f64[2]) { return %z }\n",
      "graph @two(%z) -> f64[2] { return Neg(%z) }\n",
      "graph @first(%z, *%others) { return %z }\n",
      "graph @blend(%z, %share = 0.25, %other = none) { return Add(Mul(%z, %share), %other) }\n",
  };
  return kGraphs;
}

}  // namespace hypha::generated
