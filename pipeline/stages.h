// The state behind the public Specialization. hypha.cc makes a Program from it.

#ifndef HYPHA_PIPELINE_STAGES_H_
#define HYPHA_PIPELINE_STAGES_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "pipeline/pipeline.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// What the module and the options say about runs. It passes unchanged from stage to stage.
struct RunInterface {
  std::shared_ptr<const ir::Source> source;
  // Each has the type that was analyzed, and its constant or else its default.
  std::vector<Input> inputs;
  std::vector<int> constants;  // The positions of the inputs whose values analysis relied on.
  std::vector<ir::Weight> weights;
  std::vector<ir::SizeCondition> conditions;
  std::vector<Primitive> primitives;  // The embedder's, for their kernels.
  std::optional<int64_t> max_memory;
  bool allow_opaque_results = false;
};

// Any number of threads may use it at once.
class Specialized {
 public:
  // `fusion` may be empty, for a program that will not be run.
  static absl::StatusOr<std::shared_ptr<const Specialized>> From(hypha::Analysis analysis,
                                                                 ssa::FusionTarget fusion);

  const std::shared_ptr<const RunInterface>& interface() const { return interface_; }
  const std::shared_ptr<const ssa::Module>& code() const { return code_; }
  // The form that a backend runs. It is null for a program that will not be run.
  const std::shared_ptr<const ssa::Module>& lowered() const { return lowered_; }
  const Statistics& statistics() const { return statistics_; }
  // Raised from the code when it is first asked for.
  const ir::Module& module() const;

 private:
  std::shared_ptr<const RunInterface> interface_;
  std::shared_ptr<const ssa::Module> code_;
  std::shared_ptr<const ssa::Module> lowered_;
  Statistics statistics_;
  mutable std::once_flag is_raised_;
  mutable ir::Module module_;
};

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_STAGES_H_
