// Proves forward mode for every primitive against reverse mode, which gradient_test.cc proves
// against central differences. For any tangent t and seed s, <s, Jvp(t)> equals <pullback(s), t>.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/literal.h"
#include "ir/status_macros.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using ir::Literal;

// Gives a tangent to each variable or, if `only` is one of them, to that one alone.
absl::Status CheckTransposes(const Sample& sample, std::vector<Input> inputs, int only,
                             std::mt19937& random) {
  const std::vector<int> variables = sample.Variables(inputs);
  std::string arguments;
  std::string tangents;
  std::vector<Literal> directions;
  for (const int variable : variables) {
    const Input input = inputs[variable];
    const bool is_moved = only < 0 || variable == only;
    directions.push_back(is_moved ? RandomDirection(input.value, random)
                                  : MapNumbers(input.value, [](double, ir::DType) { return 0; }));
    inputs.push_back({absl::StrCat("%t", variable), directions.back(), input.type});
    absl::StrAppend(&arguments, input.name, ", ");
    absl::StrAppend(&tangents, is_moved ? inputs.back().name : "none", ", ");
  }
  const std::string function =
      absl::StrCat("graph @f(", arguments, ") { return ", sample.expression, " }\n");
  HYPHA_ASSIGN_OR_RETURN(const Trial forward,
                         Trial::Compile(inputs, absl::StrCat(function, "return Jvp(@f, ", tangents,
                                                             ")(", arguments, ")")));
  HYPHA_ASSIGN_OR_RETURN(const Literal pair, forward.Run(inputs));
  const Literal seed = RandomDirection(pair.items()[1], random);
  inputs.push_back({"%seed", seed, forward.result_type().items()[1]});
  HYPHA_ASSIGN_OR_RETURN(
      const Trial reverse,
      Trial::Compile(inputs, absl::StrCat(function, "(%y, %pullback) = J(@f)(", arguments, ")\n",
                                          "return (%y, TupleSetItem(%pullback(%seed), 0, ()))")));
  HYPHA_ASSIGN_OR_RETURN(const Literal pulled, reverse.Run(inputs));
  const double expected = Dot(pulled.items()[1], Literal::Tuple(directions));
  const double slope = Dot(seed, pair.items()[1]);
  if (AreClose(pair.items()[0], pulled.items()[0], /*scale=*/1) &&
      std::abs(slope - expected) <= 1e-9 * (1 + std::abs(expected))) {
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat("forward mode gives ", pair.ToString(), " and the slope ",
                                          slope, ", but reverse mode gives ", expected));
}

TEST(ForwardTest, IsTheTransposeOfReverseMode) {
  std::mt19937 random(1);
  int checked = 0;
  for (const Sample& sample : ReadSamples("samples.txt")) {
    const std::vector<Literal> values = GenerateValues(sample, random);
    for (const std::vector<Knowledge>& knowledge : sample.EveryKnowledge()) {
      const std::vector<Input> inputs = sample.Inputs(values, knowledge);
      const std::vector<int> variables = sample.Variables(inputs);
      if (variables.empty()) continue;
      const int only = random() % 2 == 0 ? -1 : variables[random() % variables.size()];
      const absl::Status status = CheckTransposes(sample, inputs, only, random);
      EXPECT_TRUE(status.ok()) << ProgramText(inputs, sample.expression) << "\n"
                               << status.message();
      if (!status.ok()) break;
      ++checked;
    }
  }
  EXPECT_GT(checked, 1500);
}

}  // namespace
}  // namespace hypha::tests
