#include "tests/generated/checks.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/executable.h"
#include "backend/reference/interpreter.h"
#include "backend/run_options.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ir/type.h"
#include "pipeline/driver.h"
#include "pipeline/formats/mindir/mindir.h"
#include "pipeline/raise/raise.h"
#include "pipeline/ssa/module.h"
#include "pipeline/ssa/text/parser.h"
#include "pipeline/ssa/text/printer.h"
#include "tests/generated/choices.h"
#include "tests/generated/generator.h"
#include "tests/generated/outcome.h"

namespace hypha::generated {
namespace {

using backend::Value;
using Code = std::shared_ptr<const ssa::Module>;
using SharedModule = std::shared_ptr<const ir::Module>;

constexpr double kRoundingTolerance = 1e-9;
constexpr double kDifferenceTolerance = 1e-5;
constexpr double kStep = 1.0 / 1024;

backend::RunOptions Limits() {
  return {.max_memory = 1 << 30, .timeout = std::chrono::seconds(20)};
}

// A gradient refuses to run a checkpoint again on weights that have changed.
bool IsStaleCheckpoint(const absl::Status& status) {
  return absl::StrContains(status.message(), "Checkpoint: %");
}

absl::StatusOr<SharedModule> Share(absl::StatusOr<ir::Module> module) {
  if (!module.ok()) return module.status();
  return std::make_shared<const ir::Module>(*std::move(module));
}

std::map<std::string, std::set<std::string>> TypesByName(const pipeline::Analysis& analysis) {
  std::map<std::string, std::set<std::string>> types = {
      {"result", {analysis.result_type().ToString()}}};
  for (ir::NodeId id = 0; id < std::ssize(analysis.module().nodes); ++id) {
    const std::string& name = analysis.module().nodes[id].name;
    if (name.empty()) continue;
    std::set<std::string>& spelled = types[name];
    for (const ir::Type& type : analysis.TypesOf(id)) spelled.insert(type.ToString());
  }
  return types;
}

class Checker {
 public:
  Checker(const std::vector<int>& script, const Toolchain& toolchain)
      : script_(script), toolchain_(toolchain), program_(InStyle({})) {}

  Verdict Run() && {
    const std::pair<std::string_view, absl::Status (Checker::*)()> checks[] = {
        {"analysis", &Checker::CheckAnalysis},
        {"order", &Checker::CheckOrder},
        {"reference", &Checker::CheckReference},
        {"machine", &Checker::CheckMachine},
        {"differences", &Checker::CheckDifferences},
        {"transforms", &Checker::CheckTransforms},
        {"text", &Checker::CheckText},
        {"mindir", &Checker::CheckMindir}};
    for (const auto& [name, check] : checks) {
      const absl::Status status = (this->*check)();
      if (status.ok()) continue;
      return {.failed_check = std::string(name),
              .detail = std::string(status.message()),
              .features = program_.features};
    }
    return {.features = program_.features};
  }

 private:
  using Runner = absl::FunctionRef<absl::StatusOr<Value>(std::span<const Value>, std::span<Value>)>;

  GeneratedProgram InStyle(const Style& style) const {
    Choices choices(script_);
    return Generate(choices, style);
  }

  bool has_failed() const { return !reference_.failure.empty(); }
  bool has_derivative() const { return program_.features.contains("J of order 1"); }

  absl::StatusOr<pipeline::Analysis> Analyze(absl::StatusOr<ir::Module> read) const {
    HYPHA_ASSIGN_OR_RETURN(SharedModule module, Share(std::move(read)));
    return pipeline::Analyze(std::move(module), toolchain_.primitives);
  }

  // A module that was read again may have lost weights that it does not use, or changed their
  // order.
  absl::StatusOr<Outcome> Execute(std::span<const ir::Weight> declared, Runner run) const {
    std::vector<Value> inputs;
    for (const std::string& text : program_.inputs) {
      HYPHA_ASSIGN_OR_RETURN(const ir::Literal literal, ir::ParseLiteral(text));
      HYPHA_ASSIGN_OR_RETURN(inputs.emplace_back(), backend::FromLiteral(literal));
    }
    std::vector<Value> weights;
    for (const ir::Weight& weight : declared) {
      if (!weight.value) return absl::InternalError("a weight lost its value");
      HYPHA_ASSIGN_OR_RETURN(weights.emplace_back(), backend::FromTensor(*weight.value));
    }
    const absl::StatusOr<Value> result = run(inputs, weights);
    Outcome outcome;
    if (result.ok()) {
      outcome.Append(*result);
    } else if (program_.may_fail && !IsStaleCheckpoint(result.status()) &&
               (absl::IsInvalidArgument(result.status()) || absl::IsOutOfRange(result.status()))) {
      outcome.failure = result.status().message();
    } else {
      return result.status();
    }
    for (const ir::Weight& original : analysis_->module().weights) {
      const auto kept = std::ranges::find(declared, original.name, &ir::Weight::name);
      outcome.Append(kept == declared.end() ? *backend::FromTensor(*original.value)
                                            : weights[kept - declared.begin()]);
    }
    return outcome;
  }

  absl::StatusOr<Outcome> Interpret(const ir::Module& module,
                                    backend::InterpreterOptions options = {}) const {
    options.run = Limits();
    options.check_proven_types = true;
    return Execute(
        module.weights,
        [&](std::span<const Value> inputs, std::span<Value> weights) -> absl::StatusOr<Value> {
          HYPHA_ASSIGN_OR_RETURN(
              Value result, backend::Interpret(module, toolchain_.primitives, toolchain_.kernels,
                                               inputs, weights, options));
          if (IsWithinType(result, analysis_->result_type())) return result;
          return absl::InternalError(absl::StrCat("the result is ", result.type().ToString(),
                                                  ", outside ",
                                                  analysis_->result_type().ToString()));
        });
  }

  bool IsWithinType(const Value& value, const ir::Type& type) const {
    return IsWithin(value, type, {{"N", program_.named_size}}, analysis_->weights());
  }

  // Compares the virtual machine's run with the reference.
  absl::Status RunAndCompare(const Code& code) const {
    // Tensors are tiny and loops short, so only eager policies defer them or compile them.
    for (const bool is_eager : {false, true}) {
      const backend::DeferralPolicy deferral =
          is_eager ? backend::DeferralPolicy{.min_elements = 1} : backend::DeferralPolicy();
      HYPHA_ASSIGN_OR_RETURN(const backend::Executable program,
                             backend::Executable::Compile(code, toolchain_.kernels, deferral,
                                                          {.compiles_everything = is_eager}));
      HYPHA_ASSIGN_OR_RETURN(
          const Outcome outcome,
          Execute(code->weights, [&](std::span<const Value> inputs, std::span<Value> weights) {
            return program.Run(inputs, weights, Limits());
          }));
      HYPHA_RETURN_IF_ERROR(Compare(outcome, reference_, kRoundingTolerance));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Code> CompileAndCompare(pipeline::Analysis& analysis) const {
    const pipeline::CompileOptions options = {
        .verify = true, .fusion = backend::FusionTargetOf(toolchain_.kernels)};
    HYPHA_ASSIGN_OR_RETURN(Code code, analysis.Compile(options));
    HYPHA_RETURN_IF_ERROR(RunAndCompare(pipeline::Lower(code, options)));
    return code;
  }

  absl::Status CheckAnalysis() {
    HYPHA_ASSIGN_OR_RETURN(analysis_, Analyze(ir::ParseModule(program_.text, "program")));
    return absl::OkStatus();
  }

  absl::Status CheckOrder() {
    HYPHA_ASSIGN_OR_RETURN(
        const pipeline::Analysis mirrored,
        Analyze(ir::ParseModule(InStyle({.is_mirrored = true}).text, "mirrored")));
    auto mirrored_types = TypesByName(mirrored);
    for (const auto& [name, types] : TypesByName(*analysis_)) {
      if (types == mirrored_types[name]) continue;
      return absl::InternalError(absl::StrCat(name, " is ", absl::StrJoin(types, " or "),
                                              " but, mirrored, ",
                                              absl::StrJoin(mirrored_types[name], " or ")));
    }
    return absl::OkStatus();
  }

  absl::Status CheckValue(ir::NodeId node, const Value& value) const {
    const auto holds = [&](const ir::Type& type) { return IsWithinType(value, type); };
    if (std::ranges::any_of(analysis_->TypesOf(node), holds)) return absl::OkStatus();
    const ir::Module& module = analysis_->module();
    return ir::ErrorAt(*module.source, module.nodes[node].location,
                       "no inferred type holds " + value.type().ToString(), "",
                       absl::StatusCode::kInternal);
  }

  absl::Status CheckReference() {
    if (has_derivative()) {
      HYPHA_ASSIGN_OR_RETURN(const auto expanded,
                             analysis_->Compile({.simplify = false, .verify = true}));
      HYPHA_ASSIGN_OR_RETURN(reference_, Interpret(ssa::Raise(*expanded)));
      return absl::OkStatus();
    }
    const auto observe = [this](ir::NodeId node, const Value& value) {
      return CheckValue(node, value);
    };
    HYPHA_ASSIGN_OR_RETURN(reference_, Interpret(analysis_->module(), {.observe = observe}));
    return absl::OkStatus();
  }

  absl::Status CheckMachine() {
    if (program_.may_fail) program_.features.insert(has_failed() ? "failure" : "risk that passes");
    HYPHA_ASSIGN_OR_RETURN(code_, CompileAndCompare(*analysis_));
    compiled_ = std::make_shared<const ir::Module>(ssa::Raise(*code_));
    // The machine trusts the types that the compiler proved. The interpreter checks them.
    HYPHA_ASSIGN_OR_RETURN(const Outcome outcome, Interpret(*compiled_));
    return Compare(outcome, reference_, kRoundingTolerance);
  }

  absl::StatusOr<Outcome> WithDifferences(double step) const {
    HYPHA_ASSIGN_OR_RETURN(const ir::Module module,
                           ir::ParseModule(InStyle({.step = step}).text, "differences"));
    return Interpret(module);
  }

  // How far the differences move with their step tells how far they can be trusted.
  absl::Status CompareWithDifferences(const Outcome& fine, const Outcome& coarse) const {
    std::vector<double> slack(fine.numbers.size());
    for (size_t i = 0; i < slack.size(); ++i)
      slack[i] = 2 * std::abs(fine.numbers[i] - coarse.numbers[i]);
    return Compare(reference_, fine, kDifferenceTolerance, slack);
  }

  absl::Status CheckDifferences() {
    if (!has_derivative() || !program_.has_differences) return absl::OkStatus();
    HYPHA_ASSIGN_OR_RETURN(const Outcome fine, WithDifferences(kStep));
    // The differences have no J, so they tell independently whether the program must fail. The
    // weights are then left moved by a step, and cannot be compared.
    if (has_failed() && !fine.failure.empty()) return absl::OkStatus();
    if (has_failed() || !fine.failure.empty()) return Compare(reference_, fine, 0);
    HYPHA_ASSIGN_OR_RETURN(const Outcome coarse, WithDifferences(2 * kStep));
    constexpr double kSmoothTolerance = 1e-3;
    if (!Compare(coarse, fine, kSmoothTolerance).ok()) {
      program_.features.insert("too rough for differences");
      return absl::OkStatus();
    }
    program_.features.insert("compared with differences");
    if (CompareWithDifferences(fine, coarse).ok()) return absl::OkStatus();
    // Two steps can err alike by chance, so a third has the last word.
    HYPHA_ASSIGN_OR_RETURN(const Outcome finer, WithDifferences(kStep / 2));
    HYPHA_RETURN_IF_ERROR(Compare(fine, finer, kSmoothTolerance));
    return CompareWithDifferences(finer, fine);
  }

  absl::Status CheckTransforms() {
    const std::string text = InStyle({.uses_transforms = true}).text;
    if (text == program_.text) return absl::OkStatus();
    HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis analysis,
                           Analyze(ir::ParseModule(text, "transforms")));
    const absl::StatusOr<Code> code = CompileAndCompare(analysis);
    if (IsStaleCheckpoint(code.status())) return absl::OkStatus();
    HYPHA_RETURN_IF_ERROR(code.status());
    program_.features.insert("compared with other transforms");
    HYPHA_ASSIGN_OR_RETURN(const Outcome outcome, Interpret(ssa::Raise(**code)));
    return Compare(outcome, reference_, kRoundingTolerance);
  }

  absl::Status CheckText() {
    for (const ir::Module* module : {&analysis_->module(), compiled_.get()}) {
      const std::string printed = ir::PrintModule(*module);
      HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis reread,
                             Analyze(ir::ParseModule(printed, "printed")));
      if (ir::PrintModule(reread.module()) != printed)
        return absl::InternalError("it prints differently once read again");
      HYPHA_RETURN_IF_ERROR(CompileAndCompare(reread).status());
    }
    const std::string printed = ssa::Print(*code_);
    HYPHA_ASSIGN_OR_RETURN(const Code reread,
                           ssa::Parse(printed, "printed", toolchain_.primitives));
    if (ssa::Print(*reread) != printed) {
      return absl::InternalError("its SSA prints differently once read again");
    }
    return RunAndCompare(reread);
  }

  absl::Status CheckMindir() {
    if (has_failed()) return absl::OkStatus();
    const absl::StatusOr<std::string> bytes = pipeline::WriteMindIr(*compiled_);
    if (!bytes.ok()) {
      program_.features.insert("refused by the MindIR writer");
      return absl::OkStatus();
    }
    program_.features.insert("compared through MindIR");
    HYPHA_ASSIGN_OR_RETURN(pipeline::Analysis imported,
                           Analyze(pipeline::ParseMindIr(*bytes, "exported")));
    return CompileAndCompare(imported).status();
  }

  const std::vector<int>& script_;
  const Toolchain& toolchain_;
  GeneratedProgram program_;
  std::optional<pipeline::Analysis> analysis_;
  Outcome reference_;
  Code code_;
  SharedModule compiled_;  // Raised from the code.
};

}  // namespace

Verdict Check(const std::vector<int>& script, const Toolchain& toolchain) {
  return Checker(script, toolchain).Run();
}

}  // namespace hypha::generated
