#include "tests/primitives/trial.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/reference/interpreter.h"
#include "backend/run_options.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/text/parser.h"
#include "ops/definition/registry.h"
#include "pipeline/raise/raise.h"

namespace hypha::tests {
namespace {

using backend::Value;

constexpr char kDefinitions[] = R"(
  weight %w: f64[2,3] = f64[2,3]{1, 2, 3, 4, 5, 6}
  weight %v: f64[2,3] = f64[2,3]{0.5}
  graph @cube(%x) { return Mul(%x, Square(%x)) }
  graph @cube_backward(%x, %y, %dy) { return (Mul(Mul(3, Square(%x)), %dy),) }
  graph @wave(%x, %y) { return Sin(Mul(%x, %y)) }
  graph @keywords(**%named) { return %named }
)";

// The samples are small, and a deferred result is compared with the interpreter's dense one.
constexpr backend::DeferralPolicy kDeferEverything = {.min_elements = 1};

// Made once, since thousands of programs use them.
struct Standard {
  ops::Registry primitives = ops::StandardRegistry();
  backend::KernelRegistry kernels = backend::StandardKernels();
  ssa::FusionTarget fusion = backend::FusionTargetOf(kernels);
  backend::Threads threads = backend::MakeThreads(2);
};

const Standard& TheStandard() {
  static const Standard* const standard = new Standard;
  return *standard;
}

std::vector<Value> FirstWeights(const ir::Module& module) {
  std::vector<Value> weights;
  for (const ir::Weight& weight : module.weights) {
    weights.push_back(backend::FromTensor(weight.value.value()).value());
  }
  return weights;
}

double Tolerance(ir::DType dtype) {
  if (dtype == ir::DType::kBF16) return 8e-2;
  if (dtype == ir::DType::kF16) return 1e-2;
  if (dtype == ir::DType::kF32) return 1e-5;
  return dtype == ir::DType::kF64 ? 1e-11 : 0;
}

}  // namespace

std::string ProgramText(const std::vector<Input>& inputs, std::string_view body) {
  std::string parameters;
  for (const Input& input : inputs) {
    absl::StrAppend(&parameters, input.name, ": ", input.type.ToString(), ", ");
  }
  return absl::StrCat("graph @main(", parameters, ") {\n", body, "\n}");
}

absl::StatusOr<pipeline::Analysis> Analyze(const std::vector<Input>& inputs,
                                           std::string_view body) {
  HYPHA_ASSIGN_OR_RETURN(ir::Module module,
                         ir::ParseModule(kDefinitions + ProgramText(inputs, body)));
  pipeline::AnalysisOptions options;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].is_constant) options.input_constants[i] = inputs[i].value;
  }
  return pipeline::Analyze(std::make_shared<const ir::Module>(std::move(module)),
                           TheStandard().primitives, options);
}

absl::StatusOr<Trial> Trial::Compile(const std::vector<Input>& inputs, std::string_view body) {
  HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis analysis, Analyze(inputs, body));
  HYPHA_ASSIGN_OR_RETURN(auto code,
                         analysis.Compile({.verify = true, .fusion = TheStandard().fusion}));
  HYPHA_ASSIGN_OR_RETURN(
      backend::Executable program,
      backend::Executable::Compile(std::move(code), TheStandard().kernels, kDeferEverything));
  return Trial(std::move(program), analysis.result_type());
}

absl::StatusOr<ir::Literal> Trial::Run(const std::vector<Input>& inputs) const {
  const ir::Module module = ssa::Raise(program_.module());
  std::vector<Value> values;
  for (const Input& input : inputs) values.push_back(backend::FromLiteral(input.value).value());

  std::vector<Value> weights = FirstWeights(module);
  HYPHA_ASSIGN_OR_RETURN(const Value fast,
                         program_.Run(values, weights, {.threads = TheStandard().threads}));
  weights = FirstWeights(module);
  const absl::StatusOr<Value> plain =
      backend::Interpret(module, TheStandard().primitives, TheStandard().kernels, values, weights,
                         {.check_proven_types = true});
  if (!plain.ok()) {
    return absl::InternalError(absl::StrCat("only when interpreted: ", plain.status().message()));
  }
  const ir::Literal result = backend::ToLiteral(fast, module.weights).value();
  const ir::Literal reference = backend::ToLiteral(*plain, module.weights).value();
  if (AreClose(result, reference)) return result;
  return absl::InternalError(absl::StrCat("the virtual machine gives ", result.ToString(),
                                          " and the interpreter ", reference.ToString()));
}

absl::StatusOr<ir::Literal> Evaluate(const std::vector<Input>& inputs,
                                     std::string_view expression) {
  HYPHA_ASSIGN_OR_RETURN(const Trial trial,
                         Trial::Compile(inputs, absl::StrCat("return ", expression)));
  return trial.Run(inputs);
}

testing::AssertionResult Gives(const std::vector<Input>& inputs, std::string_view expression,
                               const ir::Literal& expected) {
  const absl::StatusOr<ir::Literal> result = Evaluate(inputs, expression);
  if (result.ok() && AreClose(*result, expected)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << ProgramText(inputs, expression) << "\ngives "
         << (result.ok() ? result->ToString() : result.status().ToString()) << "\nrather than "
         << expected.ToString();
}

std::vector<double> Numbers(const ir::Literal& literal) {
  std::vector<double> numbers;
  MapNumbers(literal, [&](double number, ir::DType) { return numbers.emplace_back(number); });
  return numbers;
}

ir::Literal MapNumbers(const ir::Literal& literal,
                       const std::function<double(double, ir::DType)>& replace,
                       std::optional<ir::DType> dtype) {
  if (literal.kind() == ir::LiteralKind::kTuple) {
    std::vector<ir::Literal> items;
    for (const ir::Literal& item : literal.items())
      items.push_back(MapNumbers(item, replace, dtype));
    return ir::Literal::Tuple(std::move(items));
  }
  const ir::DType from = literal.dtype();
  if (literal.kind() == ir::LiteralKind::kScalar) {
    return ir::Literal::Float(replace(literal.AsDouble(), from), dtype.value_or(from));
  }
  if (literal.kind() != ir::LiteralKind::kTensor) return literal;
  const ir::Tensor& tensor = literal.tensor();
  std::vector<double> numbers(tensor.element_count());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = replace(tensor.DoubleAt(i), from);
  return ir::Literal::OfTensor(
      ir::Tensor::FromDoubles(dtype.value_or(from), tensor.sizes(), numbers));
}

ir::Literal RandomDirection(const ir::Literal& model, std::mt19937& random) {
  std::uniform_real_distribution<double> number(-1, 1);
  return MapNumbers(model, [&](double, ir::DType dtype) {
    return dtype == ir::DType::kF64 ? number(random) : 0;
  });
}

double Dot(const ir::Literal& a, const ir::Literal& b) {
  const std::vector<double> left = Numbers(a);
  const std::vector<double> right = Numbers(b);
  double sum = 0;
  for (size_t i = 0; i < left.size(); ++i) sum += left[i] * right.at(i);
  return sum;
}

std::vector<ir::Literal> AsWholeNumbers(const Sample& sample, std::vector<ir::Literal> values,
                                        ir::DType dtype) {
  const bool is_signed = ir::IsFloat(dtype) || ir::KindOf(dtype) == ir::DTypeKind::kSigned;
  const auto round = [&](double x, ir::DType) {
    // Adding 0 drops the sign of -0.
    return is_signed ? std::round(x) + 0.0 : std::max(std::round(x), 0.0);
  };
  for (size_t i = 0; i < values.size(); ++i) {
    if (!sample.slots[i].given) values[i] = MapNumbers(values[i], round, dtype);
  }
  return values;
}

bool AreClose(const ir::Literal& a, const ir::Literal& b, double scale) {
  if (a == b) return true;
  if (a.type() != b.type()) return false;
  if (a.kind() == ir::LiteralKind::kTuple) {
    return std::ranges::equal(a.items(), b.items(),
                              [&](const auto& x, const auto& y) { return AreClose(x, y, scale); });
  }
  if (!ir::IsFloat(a.dtype())) return false;
  return std::ranges::equal(Numbers(a), Numbers(b), [&](double x, double y) {
    if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= Tolerance(a.dtype()) * (scale + std::abs(y));
  });
}

}  // namespace hypha::tests
