// Proves that what every rule infers agrees with itself at other degrees of knowledge, and with
// what its kernel computes.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/text/parser.h"
#include "ir/type.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using ir::Literal;

constexpr int kBindingsPerSample = 16;
constexpr int kLargestSize = 6;

absl::StatusOr<pipeline::Analysis> AnalyzeSample(const Sample& sample,
                                                 const std::vector<Literal>& values,
                                                 Knowledge knowledge) {
  return Analyze(sample.Inputs(values, sample.Knowing(knowledge)), "return " + sample.expression);
}

// Whether `named`, with these sizes put in, says nothing that `numeric` does not.
bool Agrees(const ir::Type& named, const ir::Type& numeric, const ir::SizeBindings& sizes) {
  if (named.kind() == ir::TypeKind::kIntTuple) return numeric.kind() == ir::TypeKind::kTuple;
  if (named.kind() != numeric.kind()) return false;
  if (named.kind() == ir::TypeKind::kTuple) {
    return std::ranges::equal(named.items(), numeric.items(),
                              [&](const auto& a, const auto& b) { return Agrees(a, b, sizes); });
  }
  if (named.kind() != ir::TypeKind::kTensor) return named == numeric;
  if (named.dtype() != numeric.dtype()) return false;
  return !named.shape().has_rank() ||
         std::ranges::equal(named.shape().dims(), numeric.shape().dims(),
                            [&](const ir::Dim& a, const ir::Dim& b) {
                              return a.is_unknown() || a.Substitute(sizes) == b;
                            });
}

bool AllHold(const std::vector<ir::SizeCondition>& conditions, const ir::SizeBindings& sizes) {
  return std::ranges::all_of(conditions, [&](const ir::SizeCondition& condition) {
    const ir::SizeCondition bound{condition.left.Substitute(sizes), condition.relation,
                                  condition.right.Substitute(sizes)};
    return bound.Decide() == true;
  });
}

bool HasUnknown(const ir::Type& type) {
  const std::string text = type.ToString();
  return text.find('?') != std::string::npos || text.find("[*]") != std::string::npos;
}

// A primitive cannot be added without a sample, which puts it through every test in this folder.
TEST(InferenceTest, EveryPrimitiveHasASample) {
  std::set<std::string> sampled;
  std::mt19937 random(1);
  for (const Sample& sample : ReadSamples("samples.txt")) {
    const auto analysis = AnalyzeSample(sample, GenerateValues(sample, random), Knowledge::kSizes);
    ASSERT_TRUE(analysis.ok()) << sample.line << "\n" << analysis.status();
    sampled.insert(analysis->module().primitives.begin(), analysis->module().primitives.end());
  }
  const ops::Registry registry = ops::StandardRegistry();
  for (const ops::Primitive* primitive : registry.All()) {
    EXPECT_TRUE(sampled.contains(primitive->name))
        << "add " << primitive->name << " to samples.txt";
  }
}

// Inferring with names and then substituting numbers agrees with inferring from the numbers, and
// the conditions on the names hold exactly when the numbers are accepted.
TEST(InferenceTest, NamesAgreeWithNumbers) {
  std::mt19937 random(2);
  for (const Sample& sample : ReadSamples("samples.txt")) {
    SCOPED_TRACE(sample.line);
    const auto named = AnalyzeSample(sample, GenerateValues(sample, random), Knowledge::kNames);
    ASSERT_TRUE(named.ok()) << named.status();
    const ir::Type type = named->result_type();
    EXPECT_EQ(HasUnknown(type), sample.Has("loses sizes")) << type.ToString();
    for (int i = 0; i < kBindingsPerSample; ++i) {
      ir::SizeBindings sizes = UsualSizes();
      for (auto& [name, size] : sizes) {
        if (random() % 2 == 0) size = static_cast<int64_t>(random() % (kLargestSize + 1));
      }
      SCOPED_TRACE(testing::PrintToString(sizes));
      const auto numeric =
          AnalyzeSample(sample, GenerateValues(sample, random, sizes), Knowledge::kSizes);
      if (numeric.ok()) {
        EXPECT_TRUE(AllHold(named->conditions(), sizes));
        EXPECT_TRUE(Agrees(type, numeric->result_type(), sizes))
            << type.ToString() << " against " << numeric->result_type().ToString();
      } else if (!sample.Has("checked when run")) {
        EXPECT_FALSE(AllHold(named->conditions(), sizes)) << numeric.status();
      }
    }
  }
}

// Knowing less never makes a call fail or changes its result. Since integers that are known are
// folded, this also compares folding with the kernels.
TEST(InferenceTest, ResultDoesNotDependOnWhatIsKnown) {
  std::mt19937 random(3);
  for (const Sample& sample : ReadSamples("samples.txt")) {
    SCOPED_TRACE(sample.line);
    const std::vector<Literal> floats = GenerateValues(sample, random);
    std::vector<std::vector<Literal>> tried = {floats};
    if (sample.Takes(ir::DType::kI64))
      tried.push_back(AsWholeNumbers(sample, floats, ir::DType::kI64));
    for (const std::vector<Literal>& values : tried) {
      const absl::StatusOr<Literal> expected =
          Evaluate(sample.Inputs(values, sample.Knowing(Knowledge::kSizes)), sample.expression);
      ASSERT_TRUE(expected.ok()) << expected.status();
      for (const std::vector<Knowledge>& knowledge : sample.EveryKnowledge()) {
        EXPECT_TRUE(Gives(sample.Inputs(values, knowledge), sample.expression, *expected));
      }
    }
  }
}

}  // namespace
}  // namespace hypha::tests
