// Proves every gradient rule, and the gradient of each, against central differences.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/literal.h"
#include "ir/status_macros.h"
#include "ops/definition/registry.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using ir::Literal;

constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-6;

// A function of some of a program's inputs. Its gradient is another, of those and a seed.
struct Function {
  std::vector<Input> inputs;
  std::vector<int> variables;  // The inputs that it is a function of.
  std::string definitions;
  int order = 0;

  // `@f1(%x0, %seed1)`.
  std::string Signature() const { return absl::StrCat("@f", order, Arguments()); }
  std::string Arguments() const {
    std::vector<std::string> names;
    for (const int variable : variables) names.push_back(inputs[variable].name);
    return absl::StrCat("(", absl::StrJoin(names, ", "), ")");
  }
  void Define(const std::string& body) {
    absl::StrAppend(&definitions, "graph ", Signature(), " {\n", body, "\n}\n");
  }
  absl::StatusOr<Trial> Compile() const {
    return Trial::Compile(inputs, absl::StrCat(definitions, "return ", Signature()));
  }
};

Function FunctionOf(const Sample& sample, std::vector<Input> inputs) {
  Function function{.inputs = std::move(inputs)};
  function.variables = sample.Variables(function.inputs);
  function.Define("return " + sample.expression);
  return function;
}

Function GradientOf(const Function& function, const Literal& seed, const ir::Type& seed_type) {
  Function gradient = function;
  const std::string name = absl::StrCat("%seed", ++gradient.order);
  gradient.variables.push_back(std::ssize(gradient.inputs));
  gradient.inputs.push_back({name, seed, seed_type});
  std::string results;
  for (size_t i = 1; i <= function.variables.size(); ++i) {
    absl::StrAppend(&results, "TupleGetItem(%all, ", i, "), ");
  }
  gradient.Define(absl::StrCat("%all = TupleGetItem(J(@f", function.order, ")",
                               function.Arguments(), ", 1)(", name, ")\nreturn (", results, ")"));
  return gradient;
}

// How fast `Dot(seed, result)` changes as one input moves along `direction`.
absl::StatusOr<double> Slope(const Trial& trial, std::vector<Input> inputs, int variable,
                             const Literal& direction, const Literal& seed) {
  const Literal center = inputs[variable].value;
  const std::vector<double> steps = Numbers(direction);
  double slope = 0;
  for (const double sign : {1, -1}) {
    auto step = steps.begin();
    inputs[variable].value =
        MapNumbers(center, [&](double x, ir::DType) { return x + sign * kStep * *step++; });
    HYPHA_ASSIGN_OR_RETURN(const Literal result, trial.Run(inputs));
    slope += sign * Dot(seed, result) / (2 * kStep);
  }
  return slope;
}

// `function` is as the compiler is told of it. Differences are taken of `plain`, which is the same
// with no constant among its variables.
absl::Status CheckOrders(Function function, Function plain, int orders, std::mt19937& random) {
  HYPHA_ASSIGN_OR_RETURN(Trial trial, function.Compile());
  while (function.order < orders) {
    HYPHA_ASSIGN_OR_RETURN(const Literal result, trial.Run(function.inputs));
    if (function.order == 0 && std::isnan(Dot(result, result))) break;  // The mean of nothing.
    HYPHA_ASSIGN_OR_RETURN(const Trial differenced, plain.Compile());
    const Literal seed = RandomDirection(result, random);
    function = GradientOf(function, seed, trial.result_type());
    HYPHA_ASSIGN_OR_RETURN(trial, function.Compile());
    HYPHA_ASSIGN_OR_RETURN(const Literal gradient, trial.Run(function.inputs));
    for (size_t i = 0; i < plain.variables.size(); ++i) {
      const Input& input = plain.inputs[plain.variables[i]];
      const Literal direction = RandomDirection(input.value, random);
      HYPHA_ASSIGN_OR_RETURN(const double slope,
                             Slope(differenced, plain.inputs, plain.variables[i], direction, seed));
      const Literal& sensitivity = gradient.items()[i];
      if (sensitivity.type() == input.value.type() &&
          std::abs(Dot(sensitivity, direction) - slope) <= kTolerance * (1 + std::abs(slope))) {
        continue;
      }
      return absl::InternalError(absl::StrCat(
          "order ", function.order, ": the sensitivity of ", input.name, " is ",
          sensitivity.ToString(), ", but the slope along ", direction.ToString(), " is ", slope));
    }
    plain = GradientOf(plain, seed, seed.type());
  }
  return absl::OkStatus();
}

testing::AssertionResult HasRightGradients(const Sample& sample, const std::vector<Literal>& values,
                                           const std::vector<Knowledge>& knowledge,
                                           std::mt19937& random) {
  const Function function = FunctionOf(sample, sample.Inputs(values, knowledge));
  if (function.variables.empty()) return testing::AssertionSuccess();
  const Function plain =
      FunctionOf(sample, sample.Inputs(values, sample.Knowing(Knowledge::kSizes)));
  const absl::Status status = CheckOrders(function, plain, 2, random);
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << sample.line << "\n"
                                     << ProgramText(function.inputs, "...") << "\n"
                                     << status.message();
}

// A primitive that should pass sensitivities by a rule has one.
TEST(GradientTest, EveryDifferentiablePrimitiveHasARule) {
  const ops::Registry registry = ops::StandardRegistry();
  for (const ops::Primitive* primitive : registry.All()) {
    EXPECT_EQ(primitive->flow == ops::Flow::kByRule, primitive->gradient != nullptr)
        << primitive->name;
  }
}

// First and second derivatives are right however much is known of shapes and options.
TEST(GradientTest, AgreesWithCentralDifferences) {
  std::mt19937 random(1);
  for (const Sample& sample : ReadSamples("samples.txt")) {
    if (sample.Has("not a derivative")) continue;
    const std::vector<Literal> values = GenerateValues(sample, random);
    for (const std::vector<Knowledge>& knowledge : sample.EveryKnowledge()) {
      const testing::AssertionResult result = HasRightGradients(sample, values, knowledge, random);
      EXPECT_TRUE(result);
      if (!result) break;
    }
  }
}

// They stay right where a size that is unknown at compile time turns out to be 0 or 1.
TEST(GradientTest, HoldsAtSizesZeroAndOne) {
  std::mt19937 random(2);
  int checked = 0;
  for (const Sample& sample : ReadSamples("samples.txt")) {
    if (sample.Has("not a derivative")) continue;
    for (const char* name : {"A", "B", "C"}) {
      for (const int64_t size : {0, 1}) {
        ir::SizeBindings sizes = UsualSizes();
        sizes[name] = size;
        const std::vector<Literal> values = GenerateValues(sample, random, sizes);
        const std::vector<Knowledge> knowledge =
            sample.Knowing(random() % 2 == 0 ? Knowledge::kNames : Knowledge::kRank);
        if (!sample.Uses(name) ||
            !Evaluate(sample.Inputs(values, knowledge), sample.expression).ok()) {
          continue;
        }
        EXPECT_TRUE(HasRightGradients(sample, values, knowledge, random)) << name << " = " << size;
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 550);
}

// The check itself notices a gradient that is not the derivative.
TEST(GradientTest, CatchesAWrongGradient) {
  std::mt19937 random(3);
  const Sample sample = ParseSample("Mul(<[A]>, StopGradient(%x0))");
  const testing::AssertionResult result = HasRightGradients(
      sample, GenerateValues(sample, random), sample.Knowing(Knowledge::kSizes), random);
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message(), testing::HasSubstr("order 1: the sensitivity of %x0"));
}

}  // namespace
}  // namespace hypha::tests
