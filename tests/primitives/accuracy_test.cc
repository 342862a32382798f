// Measures the element-wise functions against long double, and holds them to docs/accuracy.md.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <limits>
#include <numbers>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using ir::DType;
using ir::Literal;
using Real = long double;

Real Sigmoid(Real x) { return 1 / (1 + expl(-x)); }

Real GeLU(Real x) {
  return x * Sigmoid(sqrtl(8 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x));
}

struct Function {
  std::string_view call;
  Real (*exact)(Real);
};

constexpr Function kFunctions[] = {
    {"Sqrt(x)", sqrtl},
    {"Rsqrt(x)", [](Real x) { return 1 / sqrtl(x); }},
    {"Exp(x)", expl},
    {"Expm1(x)", expm1l},
    {"Log(x)", logl},
    {"Log1p(x)", log1pl},
    {"Erf(x)", erfl},
    {"Erfc(x)", erfcl},
    {"Sin(x)", sinl},
    {"Cos(x)", cosl},
    {"Tan(x)", tanl},
    {"Asin(x)", asinl},
    {"Acos(x)", acosl},
    {"Atan(x)", atanl},
    {"Sinh(x)", sinhl},
    {"Cosh(x)", coshl},
    {"Tanh(x)", tanhl},
    {"Asinh(x)", asinhl},
    {"Acosh(x)", acoshl},
    {"Atanh(x)", atanhl},
    {"Sigmoid(x)", Sigmoid},
    {"Softplus(x)", [](Real x) { return fmaxl(x, 0) + log1pl(expl(-fabsl(x))); }},
    {"GeLU(x)", GeLU},
    {"Pow(x, 2.5)", [](Real x) { return powl(x, 2.5); }},
    {"Pow(1.5, x)", [](Real x) { return powl(1.5, x); }},
    {"Atan2(x, -3)", [](Real x) { return atan2l(x, -3); }},
};

// Every magnitude, ordinary numbers, the tails of Exp and Erfc, and the zeros of Log, Sin and Cos.
Literal HardOperands(DType dtype) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit(0, 1);
  const bool is_f32 = dtype == DType::kF32;
  std::vector<double> xs = {0, NAN, INFINITY, -INFINITY};
  for (int i = 0; i < 1500; ++i) {
    const double turns = std::floor(std::exp2(unit(random) * 32));
    for (const double x :
         {std::exp2((2 * unit(random) - 1) * (is_f32 ? 149 : 1074)), unit(random),
          unit(random) * 10, unit(random) * 30, unit(random) * (is_f32 ? 110 : 750),
          1 + (unit(random) - 0.5) * std::exp2(-20 * unit(random)), turns * std::numbers::pi / 2}) {
      xs.insert(xs.end(), {x, -x});
    }
  }
  return Literal::OfTensor(ir::Tensor::FromDoubles(dtype, {std::ssize(xs)}, xs));
}

Literal Apply(const Function& function, const Literal& x) {
  return Evaluate({{"%x", x, x.type()}},
                  absl::StrReplaceAll(function.call, {{"(x", "(%x"}, {" x)", " %x)"}}))
      .value();
}

// The error in units of the last place of the exact result. NaN and the infinities must be exact.
template <typename T>
double ErrorInUlps(double got, Real exact) {
  const auto rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(got)) {
    return got == rounded || (std::isnan(got) && std::isnan(rounded)) ? 0 : INFINITY;
  }
  const T magnitude = std::fabs(rounded);
  const T ulp = std::nextafter(magnitude, std::numeric_limits<T>::infinity()) - magnitude;
  return static_cast<double>(fabsl(got - exact) / ulp);
}

// The row of a call reads "| `Exp(x)` | bound for f32 | bound for f64 |".
double DocumentedBound(std::string_view call, DType dtype) {
  std::ifstream page("docs/accuracy.md");
  for (std::string line; std::getline(page, line);) {
    const std::vector<std::string> cells = absl::StrSplit(line, '|');
    if (cells.size() < 4 || cells[1].find(absl::StrCat("`", call, "`")) == std::string::npos)
      continue;
    double bound = 0;
    CHECK(absl::SimpleAtod(cells[dtype == DType::kF32 ? 2 : 3], &bound)) << line;
    return bound;
  }
  return 0;
}

// Each function is within its documented error. The worst that was seen is printed.
TEST(AccuracyTest, ErrorsAreWithinTheDocumentedBounds) {
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    const Literal operands = HardOperands(dtype);
    const std::vector<double> xs = Numbers(operands);
    const auto error_in_ulps = dtype == DType::kF32 ? ErrorInUlps<float> : ErrorInUlps<double>;
    for (const Function& function : kFunctions) {
      const std::vector<double> results = Numbers(Apply(function, operands));
      double worst = 0;
      double worst_x = 0;
      for (size_t i = 0; i < xs.size(); ++i) {
        double error = error_in_ulps(results[i], function.exact(xs[i]));
        if (function.exact == GeLU && xs[i] < -1 && std::isfinite(error))
          error /= -std::pow(xs[i], 3);
        if (error <= worst) continue;
        worst = error;
        worst_x = xs[i];
      }
      const std::string report = absl::StrCat(function.call, " of ", ir::DTypeName(dtype), ": ",
                                              worst, " ulps at ", worst_x);
      std::cout << report << "\n";
      EXPECT_LE(worst, DocumentedBound(function.call, dtype)) << report;
    }
  }
}

// An element gives the same bits in a whole packet as among the few that follow the last one.
TEST(AccuracyTest, ResultDoesNotDependOnPosition) {
  constexpr int kLength = 31;
  for (const DType dtype : {DType::kF32, DType::kF64}) {
    const std::vector<double> xs = Numbers(HardOperands(dtype));
    const auto part = [&](const std::vector<double>& numbers, int first, int length) {
      return Literal::OfTensor(
          ir::Tensor::FromDoubles(dtype, {length}, std::span(numbers).subspan(first, length)));
    };
    for (const Function& function : kFunctions) {
      const std::vector<double> whole = Numbers(Apply(function, part(xs, 0, 16 * kLength)));
      for (int first = 0; first < 16 * kLength; first += kLength) {
        const int length = first == 0 ? 1 : kLength;
        EXPECT_TRUE(Apply(function, part(xs, first, length)) == part(whole, first, length))
            << function.call << " of " << ir::DTypeName(dtype) << " from " << first;
      }
    }
  }
}

}  // namespace

}  // namespace hypha::tests
