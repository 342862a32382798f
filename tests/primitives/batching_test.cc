// Proves that Vmap of every primitive gives what calling it on each sample does.

#include <cstddef>
#include <cstdint>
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

// No size in the table is 7, so a rule that takes the wrong axis for that of the samples fails.
constexpr int64_t kSampleCount = 7;

// Joins values of one type along a new first axis.
Literal Stacked(const std::vector<Literal>& samples) {
  const Literal& first = samples.front();
  if (first.kind() == ir::LiteralKind::kTuple) {
    std::vector<Literal> items;
    for (size_t i = 0; i < first.items().size(); ++i) {
      std::vector<Literal> column;
      for (const Literal& sample : samples) column.push_back(sample.items()[i]);
      items.push_back(Stacked(column));
    }
    return Literal::Tuple(items);
  }
  std::vector<double> numbers;
  for (const Literal& sample : samples) {
    for (const double number : Numbers(sample)) numbers.push_back(number);
  }
  std::vector<int64_t> sizes = {std::ssize(samples)};
  if (first.kind() == ir::LiteralKind::kTensor) {
    for (const int64_t size : first.type().shape().Sizes()) sizes.push_back(size);
  }
  return Literal::OfTensor(ir::Tensor::FromDoubles(first.dtype(), sizes, numbers));
}

// `mapped` has a bit for each input. `samples` holds the inputs of each sample.
absl::Status CheckBatch(const Sample& sample, const std::vector<std::vector<Input>>& samples,
                        uint32_t mapped, const ir::Dim& count) {
  std::vector<Input> inputs = samples.front();
  std::string arguments;
  std::string parameters;
  std::string scalars;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if ((mapped >> i & 1) == 0) continue;
    std::vector<Literal> column;
    for (const std::vector<Input>& each : samples) column.push_back(each[i].value);
    Input& input = inputs[i];
    const bool is_scalar = input.value.kind() == ir::LiteralKind::kScalar;
    std::vector<ir::Dim> sizes = {count};
    if (!is_scalar)
      sizes.insert(sizes.end(), input.type.shape().dims().begin(), input.type.shape().dims().end());
    absl::StrAppend(&arguments, input.name, ", ");
    absl::StrAppend(&parameters, input.name, is_scalar ? "_, " : ", ");
    if (is_scalar) absl::StrAppend(&scalars, input.name, " = TensorToScalar(", input.name, "_)\n");
    input = {input.name, Stacked(column), ir::Type::Tensor(input.value.dtype(), ir::Shape(sizes))};
  }
  HYPHA_ASSIGN_OR_RETURN(const Trial single,
                         Trial::Compile(samples.front(), "return " + sample.expression));
  std::vector<Literal> results;
  for (const std::vector<Input>& each : samples) {
    HYPHA_ASSIGN_OR_RETURN(results.emplace_back(), single.Run(each));
  }
  const std::string body = absl::StrCat("graph @f(", parameters, ") {\n", scalars, "return ",
                                        sample.expression, "\n}\nreturn Vmap(@f)(", arguments, ")");
  const absl::StatusOr<Trial> batched = Trial::Compile(inputs, body);
  const absl::StatusOr<Literal> result = batched.ok() ? batched->Run(inputs) : batched.status();
  if (result.ok() && AreClose(*result, Stacked(results), /*scale=*/1)) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(ProgramText(inputs, body), "\ngives ",
                   result.ok() ? result->ToString() : result.status().message(), "\nand not ",
                   Stacked(results).ToString()));
}

// Each sample has new numbers in the generated inputs that are mapped, and some have other indices.
std::vector<std::vector<Input>> MakeSamples(const Sample& sample, Knowledge knowledge,
                                            ir::DType dtype, uint32_t mapped,
                                            std::mt19937& random) {
  std::vector<std::vector<Input>> samples;
  for (int64_t index = 0; index < kSampleCount; ++index) {
    std::vector<Literal> values = GenerateValues(sample, random);
    if (dtype != ir::DType::kF64) values = AsWholeNumbers(sample, values, dtype);
    for (size_t i = 0; index > 0 && i < values.size(); ++i) {
      if ((mapped >> i & 1) == 0) {
        values[i] = samples.front()[i].value;
      } else if (sample.slots[i].given && sample.Has("indexes") && index % 2 == 1) {
        values[i] = MapNumbers(values[i], [](double, ir::DType) { return 0; });
      }
    }
    samples.push_back(sample.Inputs(values, sample.Knowing(knowledge)));
  }
  return samples;
}

TEST(BatchingTest, AgreesWithALoop) {
  std::mt19937 random(1);
  int checked = 0;
  for (const Sample& sample : ReadSamples("samples.txt")) {
    if (sample.Has("not batched")) continue;
    uint32_t tensors = 0;
    for (size_t i = 0; i < sample.slots.size(); ++i)
      tensors |= sample.slots[i].is_option() ? 0 : 1 << i;
    for (int trial = 0; trial < 8 && tensors != 0; ++trial) {
      constexpr Knowledge kKnowledge[] = {Knowledge::kSizes, Knowledge::kNames, Knowledge::kRank};
      constexpr ir::DType kDTypes[] = {ir::DType::kI32, ir::DType::kF32, ir::DType::kU8};
      const ir::DType dtype = trial < 5 ? ir::DType::kF64 : kDTypes[trial - 5];
      if (!sample.Takes(dtype)) continue;
      uint32_t mapped = trial == 0 ? tensors : 0;
      while (mapped == 0) mapped = tensors & random();
      const ir::Dim counts[] = {kSampleCount, ir::Dim::Named("Z"), ir::Dim::Unknown()};
      const absl::Status status =
          CheckBatch(sample, MakeSamples(sample, kKnowledge[trial % 3], dtype, mapped, random),
                     mapped, counts[random() % 3]);
      EXPECT_TRUE(status.ok()) << sample.line << "\n" << status.message();
      if (!status.ok()) break;
      ++checked;
    }
  }
  EXPECT_GT(checked, 1500);
}

}  // namespace
}  // namespace hypha::tests
