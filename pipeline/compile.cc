#include "pipeline/compile.h"

#include <cstddef>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/status_macros.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/inline.h"
#include "pipeline/passes/split_envs.h"
#include "pipeline/raise/raise.h"
#include "pipeline/specialize/specializer.h"
#include "pipeline/ssa/module.h"
#include "pipeline/transforms/reverse/expand.h"

namespace hypha::pipeline {
namespace {

constexpr int kMaxSimplifyRounds = 8;
// Each order of a derivative can multiply the size of a program.
constexpr size_t MaxInstructionsToDifferentiate(size_t nodes) { return 2'000'000 + 8 * nodes; }

// The entry keeps its defaults, which stand for inputs that are not given.
void CopyDefaults(const ir::Graph& source, ir::Graph& entry) {
  for (size_t i = 0; i < entry.signature.size(); ++i) {
    entry.signature[i].default_value = source.signature[i].default_value;
  }
}

class Passes {
 public:
  Passes(ssa::Module& module, const CompileOptions& options) : module_(module), options_(options) {}

  void Prune(std::string_view after) {
    RemoveDeadCode(module_);
    VLOG(2) << module_.InstructionCount() << " statements after " << after;
    if (options_.verify) ssa::Verify(module_);
  }

  void Simplify() {
    bool could_do_more = options_.simplify;
    for (int round = 0; could_do_more && round < kMaxSimplifyRounds; ++round) {
      could_do_more = InlineAndFold(module_);
      Prune("inlining");
    }
  }

 private:
  ssa::Module& module_;
  const CompileOptions& options_;
};

}  // namespace

absl::StatusOr<ir::Module> CompileSolution(Solution& solution, const CompileOptions& options) {
  ssa::Module module(*solution.module, solution.weights, solution.registry, solution.lattice,
                     solution.key_count());
  Passes passes(module, options);
  Specialize(solution, module);
  passes.Prune("specializing");
  passes.Simplify();
  const size_t most = MaxInstructionsToDifferentiate(solution.module->nodes.size());
  while (module.HasUnexpandedGradient()) {
    if (module.InstructionCount() > most) {
      return ir::ErrorAt(
          *solution.module->source, module.functions[ssa::kEntry].location,
          absl::StrCat("the program to differentiate has grown past ", most, " statements"),
          "take derivatives of a lower order");
    }
    HYPHA_RETURN_IF_ERROR(ExpandInnermostGradients(module));
    passes.Prune("expanding gradients");
    passes.Simplify();
  }
  if (options.simplify && SplitEnvs(module)) {
    passes.Prune("splitting envs");
    passes.Simplify();
  }
  ir::Module raised = ssa::Raise(module);
  CopyDefaults(solution.module->graphs[solution.entry], raised.graphs[raised.entry]);
  return raised;
}

}  // namespace hypha::pipeline
