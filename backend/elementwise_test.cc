#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "backend/test_runs.h"
#include "gtest/gtest.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"

namespace hypha::backend {
namespace {

using ir::DType;

// A program of one statement with these types.
Executable OneCall(const std::string& primitive, const std::vector<std::string>& operands,
                   const std::string& result) {
  static const ops::Registry primitives = ops::StandardRegistry();
  static const KernelRegistry kernels = StandardKernels();
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (const std::string& type : operands) {
    arguments.push_back(absl::StrCat("%x", arguments.size()));
    parameters.push_back(absl::StrCat(arguments.back(), ": ", type));
  }
  return Compiled(
             absl::StrCat("graph @main(", absl::StrJoin(parameters, ", "), ") { %y: ", result,
                          " = ", primitive, "(", absl::StrJoin(arguments, ", "), ")\n return %y }"),
             kernels, primitives)
      .value();
}

bool IsSame(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

// On every dtype, a scalar instruction and a vectorized loop give what constant folding does.
TEST(ElementwiseTest, AgreesWithFolding) {
  const ops::Registry primitives = ops::StandardRegistry();
  const std::vector<double> numbers = {0, 1, -1, 3, -7.5, 100, 255, -128, 1e19, NAN};
  for (const std::string name :
       {"Add",   "Sub",          "Mul",      "FloorDiv",   "Mod",         "Maximum",     "Minimum",
        "Less",  "GreaterEqual", "NotEqual", "LogicalAnd", "LogicalOr",   "LogicalNot",  "Neg",
        "Abs",   "Square",       "ReLU",     "ReLU6",      "TruncateDiv", "TruncateMod", "Sign",
        "Floor", "Ceil",         "Trunc",    "Round",      "IsNan",       "IsFinite"}) {
    const ops::Primitive& primitive = *primitives.Find(name);
    const size_t arity = primitive.params.size();
    for (const DType dtype : ir::kAllDTypes) {
      if (dtype == DType::kU64) continue;  // Folding computes in i64, so it leaves these alone.
      abstract::Lattice lattice;
      std::vector<double> columns[2];
      std::vector<ir::Literal> folded;
      for (const double x : numbers) {
        for (const double y : numbers) {
          const abstract::Value pair[] = {lattice.Constant(ir::Literal::Float(x, dtype)),
                                          lattice.Constant(ir::Literal::Float(y, dtype))};
          ops::Call call(primitive, std::span(pair, arity), lattice);
          const abstract::Value result = primitive.infer(call);
          if (!result.constant().has_value()) continue;  // A division by zero.
          columns[0].push_back(x);
          columns[1].push_back(y);
          folded.push_back(*result.constant());
        }
      }
      ASSERT_FALSE(folded.empty()) << name;
      const std::string in(ir::DTypeName(dtype));
      const std::string out(ir::DTypeName(folded[0].dtype()));
      const Executable on_scalars = OneCall(name, std::vector(arity, in), out);
      std::vector<Value> tensors;
      for (size_t i = 0; i < arity; ++i) {
        tensors.push_back(
            *FromTensor(ir::Tensor::FromDoubles(dtype, {std::ssize(folded)}, columns[i])));
      }
      const Value all =
          OneCall(name, std::vector(arity, in + "[?]"), out + "[?]").Run(tensors, {}).value();
      for (size_t i = 0; i < folded.size(); ++i) {
        const Value pair[] = {*FromLiteral(ir::Literal::Float(columns[0][i], dtype)),
                              *FromLiteral(ir::Literal::Float(columns[1][i], dtype))};
        const std::string call =
            absl::StrCat(name, " ", in, " ", columns[0][i], " ", columns[1][i]);
        EXPECT_EQ(Show(on_scalars.Run(std::span(pair, arity), {})), folded[i].ToString()) << call;
        EXPECT_TRUE(IsSame(all.AsDouble(i), folded[i].AsDouble())) << call;
      }
    }
  }
}

// Operands broadcast as in NumPy, across the edges of blocks too.
TEST(ElementwiseTest, Broadcasts) {
  const Executable program = OneCall("Sub", {"i32[*]", "f64[*]"}, "f64[*]");
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<int64_t> sizes[2];
    std::vector<Value> inputs;
    for (int axis = 1 + trial % 4; axis > 0; --axis) {
      const int64_t size = trial == 7 ? 0 : 1 + random() % 13;
      for (auto& side : sizes) side.push_back(random() % 3 == 0 ? 1 : size);
    }
    for (const int side : {0, 1}) {
      std::vector<int64_t> elements(*ir::CheckedElementCount(sizes[side]));
      for (size_t i = 0; i < elements.size(); ++i) elements[i] = side == 0 ? 50000 * i : i;
      std::vector<int64_t> given = sizes[side];
      if (given[0] == 1) given.erase(given.begin());
      inputs.push_back(*FromTensor(
          ir::Tensor::FromInts(side == 0 ? DType::kI32 : DType::kF64, given, elements)));
    }
    const Value result = program.Run(inputs, {}).value();
    for (int64_t position = 0; position < result.element_count(); ++position) {
      int64_t at[2] = {};
      int64_t strides[2] = {1, 1};
      for (int64_t axis = std::ssize(sizes[0]) - 1, rest = position; axis >= 0; --axis) {
        const int64_t size = std::max(sizes[0][axis], sizes[1][axis]);
        for (const int side : {0, 1}) {
          at[side] += rest % sizes[side][axis] * strides[side];
          strides[side] *= sizes[side][axis];
        }
        rest /= size;
      }
      ASSERT_EQ(result.AsInt(position), 50000 * at[0] - at[1]) << trial;
    }
  }
}

// Operands are converted before they meet, and each step of a chain rounds to its own dtype.
TEST(ElementwiseTest, ConvertsAsTheLanguageSays) {
  EXPECT_EQ(RunBoth(R"(graph @main(%h: f16[2], %u: u8[2]) {
    %sum: f16[2] = Add(%h, 1)
    %back: f16[2] = Sub(%sum, %h)
    %wrapped: u8[2] = Add(%u, 200)
    %wide: i16[2] = Mul(%wrapped, i8[]{-2})
    return (%back, %wide, Div(%u, 256), Equal(f32[]{0.1}, 0.1), Cast(f32[3]{nan, -1e9, 2.9}, i8),
            Select(Cast(%u, bool), 1, 2), BiasAdd(i32[1,2,2]{0}, i32[2]{1, 2}), TensorToScalar(i8[1,1]{3}))
  })",
                    {"f16[2]{1, 4096}", "u8[2]{0, 64}"}),
            "(f16[2]{1, 0}, i16[2]{-400, -16}, f32[2]{0, 0.25}, bool[]{true}, i8[3]{0, -128, 2}, "
            "i64[2]{2, 1}, i32[1,2,2]{1, 1, 2, 2}, i8(3))");
}

}  // namespace
}  // namespace hypha::backend
