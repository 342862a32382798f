#include "pipeline/compile.h"

#include <cstddef>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/status_macros.h"
#include "pipeline/flat/export.h"
#include "pipeline/flat/program.h"
#include "pipeline/grad/expand.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/inline.h"
#include "pipeline/passes/split_envs.h"
#include "pipeline/specialize/specializer.h"

namespace hypha::pipeline {
namespace {

constexpr int kMaxSimplifyRounds = 8;
// Each order of a derivative can multiply the size of a program.
constexpr size_t MaxStatementsToDifferentiate(size_t nodes) { return 2'000'000 + 8 * nodes; }

// The entry keeps its defaults, which stand for inputs that are not given.
void CopyDefaults(const ir::Graph& source, ir::Graph& entry) {
  for (size_t i = 0; i < entry.signature.size(); ++i) {
    entry.signature[i].default_value = source.signature[i].default_value;
  }
}

class Passes {
 public:
  Passes(flat::Program& program, const CompileOptions& options)
      : program_(program), options_(options) {}

  void Prune(std::string_view after) {
    RemoveDeadCode(program_);
    VLOG(2) << program_.StatementCount() << " statements after " << after;
    if (options_.verify) flat::Verify(program_);
  }

  void Simplify() {
    bool could_do_more = options_.simplify;
    for (int round = 0; could_do_more && round < kMaxSimplifyRounds; ++round) {
      could_do_more = InlineAndFold(program_);
      Prune("inlining");
    }
  }

 private:
  flat::Program& program_;
  const CompileOptions& options_;
};

}  // namespace

absl::StatusOr<ir::Module> CompileSolution(Solution& solution, const CompileOptions& options) {
  flat::Program program(*solution.module, solution.weights, solution.registry, solution.lattice,
                        solution.key_count());
  Passes passes(program, options);
  Specialize(solution, program);
  passes.Prune("specializing");
  passes.Simplify();
  const size_t most = MaxStatementsToDifferentiate(solution.module->nodes.size());
  while (program.HasUnexpandedGradient()) {
    if (program.StatementCount() > most) {
      return ir::ErrorAt(
          *solution.module->source, program.routines[flat::kEntry].location,
          absl::StrCat("the program to differentiate has grown past ", most, " statements"),
          "take derivatives of a lower order");
    }
    HYPHA_RETURN_IF_ERROR(ExpandInnermostGradients(program));
    passes.Prune("expanding gradients");
    passes.Simplify();
  }
  if (options.simplify && SplitEnvs(program)) {
    passes.Prune("splitting envs");
    passes.Simplify();
  }
  ir::Module module = flat::Export(program);
  CopyDefaults(solution.module->graphs[solution.entry], module.graphs[module.entry]);
  return module;
}

}  // namespace hypha::pipeline
