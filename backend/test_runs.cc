#include "backend/test_runs.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/reference/interpreter.h"
#include "backend/runtime/literals.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "pipeline/driver.h"

namespace hypha::backend {
namespace {

std::string ShowWithWeights(const absl::StatusOr<Value>& result,
                            const std::vector<Value>& weights) {
  std::string text = Show(result);
  for (const Value& weight : weights) text += "; " + Show(weight);
  return text;
}

}  // namespace

std::shared_ptr<const ir::Module> ModuleOf(std::string_view text) {
  absl::StatusOr<ir::Module> module = ir::ParseModule(std::string(text), "test.anf");
  CHECK(module.ok()) << module.status();
  return std::make_shared<const ir::Module>(*std::move(module));
}

Value ValueOf(std::string_view literal) {
  return FromLiteral(ir::ParseLiteral(literal).value()).value();
}

std::vector<Value> ValuesOf(const std::vector<std::string>& literals) {
  std::vector<Value> values;
  for (const std::string& literal : literals) values.push_back(ValueOf(literal));
  return values;
}

std::vector<Value> InitialWeights(std::span<const ir::Weight> declarations) {
  std::vector<Value> weights;
  for (const ir::Weight& weight : declarations) {
    weights.push_back(weight.value.has_value() ? FromTensor(*weight.value).value() : Value());
  }
  return weights;
}

std::string Show(const absl::StatusOr<Value>& result) {
  if (!result.ok()) {
    ir::Diagnostic error = ir::DiagnosticsOf(result.status()).front();
    error.notes.clear();
    return error.ToString();
  }
  const std::optional<ir::Literal> literal = ToLiteral(*result);
  return literal.has_value() ? literal->ToString() : result->type().ToString();
}

absl::StatusOr<Executable> Compiled(std::string_view text, const KernelRegistry& kernels,
                                    const ops::Registry& primitives, NativePolicy native) {
  HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis analysis,
                         pipeline::Analyze(ModuleOf(text), primitives));
  HYPHA_ASSIGN_OR_RETURN(
      auto code,
      analysis.Compile({.simplify = false, .verify = true, .fusion = FusionTargetOf(kernels)}));
  return Executable::Compile(std::move(code), kernels, {}, native);
}

std::string Interpreted(std::string_view text, const std::vector<std::string>& inputs,
                        const RunOptions& options) {
  const std::shared_ptr<const ir::Module> module = ModuleOf(text);
  std::vector<Value> weights = InitialWeights(module->weights);
  return ShowWithWeights(Interpret(*module, ops::StandardRegistry(), StandardKernels(),
                                   ValuesOf(inputs), weights, {.run = options}),
                         weights);
}

std::string Executed(std::string_view text, const std::vector<std::string>& inputs,
                     const RunOptions& options) {
  const absl::StatusOr<Executable> program = Compiled(text);
  if (!program.ok()) return Show(program.status());
  std::vector<Value> weights = InitialWeights(program->module().weights);
  return ShowWithWeights(program->Run(ValuesOf(inputs), weights, options), weights);
}

std::string RunBoth(std::string_view text, const std::vector<std::string>& inputs) {
  std::string executed = Executed(text, inputs);
  EXPECT_EQ(executed, Interpreted(text, inputs)) << text;
  return executed;
}

}  // namespace hypha::backend
