// Compiles and runs a small program for a test, and works on the literals that go in and out.

#ifndef HYPHA_TESTS_PRIMITIVES_TRIAL_H_
#define HYPHA_TESTS_PRIMITIVES_TRIAL_H_

#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/executable.h"
#include "gtest/gtest.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "pipeline/driver.h"
#include "tests/primitives/sample.h"

namespace hypha::tests {

// An entry graph with these inputs and this body.
std::string ProgramText(const std::vector<Input>& inputs, std::string_view body);

// Analyzes that graph, beside the weights and graphs that samples may use.
absl::StatusOr<pipeline::Analysis> Analyze(const std::vector<Input>& inputs, std::string_view body);

class Trial {
 public:
  static absl::StatusOr<Trial> Compile(const std::vector<Input>& inputs, std::string_view body);

  const ir::Type& result_type() const { return result_type_; }

  // Runs on both backends, from the weights' first values. Fails if they disagree, or if a value
  // lies outside the type that was inferred for it.
  absl::StatusOr<ir::Literal> Run(const std::vector<Input>& inputs) const;

 private:
  Trial(backend::Executable program, ir::Type result_type)
      : program_(std::move(program)), result_type_(std::move(result_type)) {}

  backend::Executable program_;
  ir::Type result_type_;
};

// Compiles an expression and runs it.
absl::StatusOr<ir::Literal> Evaluate(const std::vector<Input>& inputs, std::string_view expression);

testing::AssertionResult Gives(const std::vector<Input>& inputs, std::string_view expression,
                               const ir::Literal& expected);

// The numbers of a scalar, a tensor or a tuple of them, in order.
std::vector<double> Numbers(const ir::Literal& literal);

// `literal` with each number replaced, and in `dtype` if that is given.
ir::Literal MapNumbers(const ir::Literal& literal,
                       const std::function<double(double, ir::DType)>& replace,
                       std::optional<ir::DType> dtype = std::nullopt);

// Random where `model` is an f64, and zero elsewhere.
ir::Literal RandomDirection(const ir::Literal& model, std::mt19937& random);

double Dot(const ir::Literal& a, const ir::Literal& b);

// `values`, with the generated ones rounded to small whole numbers that `dtype` can hold.
std::vector<ir::Literal> AsWholeNumbers(const Sample& sample, std::vector<ir::Literal> values,
                                        ir::DType dtype);

// Whether the types are equal, and the numbers are too but for the rounding of their dtype. The
// error allowed is relative, so only zero is close to zero. Where a number may be what is left
// after terms have cancelled, `scale` gives the size of those terms.
bool AreClose(const ir::Literal& a, const ir::Literal& b, double scale = 0);

}  // namespace hypha::tests

#endif  // HYPHA_TESTS_PRIMITIVES_TRIAL_H_
