#include "pipeline/compile.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/diagnostic.h"
#include "ir/status_macros.h"
#include "pipeline/passes/absorb_transposes.h"
#include "pipeline/passes/cancel_transposes.h"
#include "pipeline/passes/channels_last.h"
#include "pipeline/passes/compute_sizes.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/fuse.h"
#include "pipeline/passes/fuse_attention.h"
#include "pipeline/passes/inline.h"
#include "pipeline/passes/lowered_registry.h"
#include "pipeline/passes/memoize.h"
#include "pipeline/passes/pack_weights.h"
#include "pipeline/passes/pass_accumulators.h"
#include "pipeline/passes/peel_loops.h"
#include "pipeline/passes/recognize_formulas.h"
#include "pipeline/passes/recompute_captures.h"
#include "pipeline/passes/recorders.h"
#include "pipeline/passes/renumber.h"
#include "pipeline/passes/select_branches.h"
#include "pipeline/passes/split_envs.h"
#include "pipeline/passes/sum_to_sizes.h"
#include "pipeline/passes/tape_loops.h"
#include "pipeline/passes/unpack_captures.h"
#include "pipeline/passes/window_calls.h"
#include "pipeline/ssa/text/printer.h"
#include "pipeline/ssa/verifier.h"
#include "pipeline/transforms/expand.h"

namespace hypha::pipeline {
namespace {

constexpr int kMaxSimplifyRounds = 8;

// Each order of a derivative can multiply the size of a program.
constexpr size_t MaxInstructionsToTransform(size_t specialized) {
  return 2'000'000 + 8 * specialized;
}

// Reaching that limit takes seconds, so a program past this size is refused as soon as it is
// forecast to pass the limit.
constexpr size_t MinInstructionsToForecast(size_t specialized) { return 50'000 + 8 * specialized; }

// The size of a program, and the factors by which the last two orders multiplied it.
struct Growth {
  size_t size = 0;
  double last = 1;
  double before_last = 1;

  void Add(size_t next) {
    before_last = std::exchange(last, static_cast<double>(next) / static_cast<double>(size));
    size = next;
  }
};

// The derivatives of a polynomial come to an end, so the growth so far is trusted only for a few
// more orders, and goes on slowing as it last did. Rapid growth is trusted further, at half its
// rate.
double ForecastInstructions(const ssa::Module& module, const Growth& growth) {
  constexpr int kMostOrders = 64;
  constexpr int kNearOrders = 5;
  constexpr double kRapid = 1.7;
  const int orders_before_last = std::max(PendingOrder(module, kMostOrders) - 1, 0);
  const double slowing = std::min(growth.last / growth.before_last, 1.0);
  double near = 1;
  for (int order = 1; order <= std::min(orders_before_last, kNearOrders); ++order) {
    near *= growth.last * std::pow(slowing, order);
  }
  const double far = growth.last < kRapid ? 1 : std::pow((1 + growth.last) / 2, orders_before_last);
  return static_cast<double>(growth.size) * std::max(near, far);
}

class Passes {
 public:
  Passes(ssa::Module& module, const CompileOptions& options) : module_(module), options_(options) {}

  absl::Status Run() {
    const size_t specialized = module_.InstructionCount();
    CleanUpAfter("specializing");
    for (Growth growth = {.size = specialized}; module_.HasPendingTransform();) {
      growth.Add(module_.InstructionCount());
      HYPHA_RETURN_IF_ERROR(CheckGrowth(specialized, growth));
      HYPHA_RETURN_IF_ERROR(ExpandInnermostTransforms(module_));
      RemoveUncalledAndDeadCode(module_);
      SimplifyAfter("expanding transforms");
    }
    if (options_.simplify && SplitEnvs(module_)) CleanUpAfter("splitting envs");
    if (options_.simplify && CancelTransposes(module_)) CleanUpAfter("cancelling transposes");
    if (options_.simplify && AbsorbTransposes(module_)) CleanUpAfter("absorbing transposes");
    if (options_.simplify && UnpackCaptures(module_)) CleanUpAfter("unpacking captures");
    if (options_.simplify && RecomputeCaptures(module_)) CleanUpAfter("recomputing captures");
    if (options_.simplify && SelectBranches(module_)) CleanUpAfter("selecting branches");
    if (options_.simplify && PeelLoops(module_)) CleanUpAfter("peeling loops");
    if (options_.fusion) FuseAll();
    return absl::OkStatus();
  }

  void Lower() {
    for (ssa::Function& function : module_.functions) {
      for (ssa::Instruction& step : function.block.instructions) step.fusion = ssa::Fusion::kNone;
    }
    LowerGradients();
    if (RecognizeFormulas(module_)) CleanUpAfter("recognizing formulas");
    if (PutChannelsLast(module_)) CleanUpAfter("putting channels last");
    if (CancelTransposes(module_)) CleanUpAfter("cancelling transposes");
    if (Memoize(module_, options_.fusion)) {
      RemoveDeadCode(module_);
      Report("memoizing");
    }
    if (PackWeights(module_)) Report("packing weights");
    FuseAll();
    VLOG(3) << "lowered SSA:\n" << ssa::Print(module_, /*max_elements=*/4);
  }

 private:
  absl::Status CheckGrowth(size_t specialized, const Growth& growth) const {
    const size_t most = MaxInstructionsToTransform(specialized);
    const size_t size = growth.size;
    const bool is_exploding = size > MinInstructionsToForecast(specialized) &&
                              ForecastInstructions(module_, growth) > static_cast<double>(most);
    if (size <= most && !is_exploding) return absl::OkStatus();
    return ir::ErrorAt(
        *module_.source, module_.functions[ssa::kEntry].location,
        absl::StrCat("the program to differentiate ", size > most ? "has grown" : "would grow",
                     " past ", most, " statements"),
        "take derivatives of a lower order");
  }

  // Between these passes it is enough to remove dead code, and quicker than a whole clean-up.
  void LowerGradients() {
    bool has_changed = false;
    const auto after = [&](std::string_view pass) {
      RemoveDeadCode(module_);
      Report(pass);
      has_changed = true;
    };
    if (SumToSizes(module_)) after("summing to sizes");
    if (PassAccumulators(module_)) {
      after("passing accumulators");
      if (RecomputeCaptures(module_)) after("recomputing captures");
    }
    if (TapeLoops(module_)) {
      after("taping loops");
      ComputeSizes(module_);
    }
    if (!has_changed) return;
    CleanUpAfter("lowering gradients");
    if (PeelLoops(module_)) CleanUpAfter("peeling loops");
  }

  void FuseAll() {
    if (FuseAttention(module_, options_.fusion)) Report("fusing attention");
    if (Fuse(module_, options_.fusion)) Report("fusing");
  }

  void Report(std::string_view pass) const {
    VLOG(2) << module_.InstructionCount() << " instructions after " << pass;
    if (!options_.verify) return;
    const absl::Status status = ssa::Verify(module_);
    CHECK(status.ok()) << "after " << pass << ": " << status;
  }

  void CleanUpAfter(std::string_view pass) {
    RemoveDeadCode(module_);
    SimplifyAfter(pass);
  }

  // Requires a module without dead code.
  void SimplifyAfter(std::string_view pass) {
    Renumber(module_);
    Report(pass);
    bool could_do_more = options_.simplify;
    for (int round = 0; could_do_more && round < kMaxSimplifyRounds; ++round) {
      const Inlined inlined = InlineAndFold(module_);
      if (!inlined.has_changed) break;
      could_do_more = inlined.could_do_more;
      RemoveDeadCode(module_);
      Report("inlining");
    }
  }

  ssa::Module& module_;
  const CompileOptions& options_;
};

}  // namespace

absl::Status RunPasses(ssa::Module& module, const CompileOptions& options) {
  return Passes(module, options).Run();
}

std::shared_ptr<const ssa::Module> Lower(std::shared_ptr<const ssa::Module> module,
                                         const CompileOptions& options) {
  const auto may_gain = [](const ssa::Function& function) {
    return std::ranges::any_of(function.block.instructions, [](const ssa::Instruction& step) {
      return IsPlanarConvolution(step) || MayBeInFormula(step);
    });
  };
  if (std::ranges::none_of(module->functions, may_gain) && FindRecorders(*module).roots.empty() &&
      !HasWorkToMemoize(*module, options.fusion) && !HasWeightsToPack(*module)) {
    return module;
  }
  const std::shared_ptr<ssa::Module> copy =
      ssa::Module::Copy(module, WithLoweredPrimitives(module->registry));
  Passes(*copy, options).Lower();
  return copy;
}

}  // namespace hypha::pipeline
