// What the public Specialization holds, for the next stage, which is in hypha.cc.

#ifndef HYPHA_PIPELINE_STAGES_H_
#define HYPHA_PIPELINE_STAGES_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ir/dim.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/pipeline.h"

namespace hypha::pipeline {

// What the module and the options say about runs. It passes unchanged from stage to stage.
struct RunInterface {
  std::shared_ptr<const ir::Source> source;
  // Each has the type that was analyzed, and its constant or else its default.
  std::vector<Input> inputs;
  std::vector<int> constants;  // The positions of the inputs whose values analysis relied on.
  std::vector<ir::Weight> weights;
  std::vector<ir::SizeCondition> conditions;
  ops::Registry registry;
  std::vector<Primitive> primitives;  // The embedder's, for their kernels.
  std::optional<int64_t> max_memory;
  bool allow_opaque_results = false;
};

struct Specialized {
  std::shared_ptr<const RunInterface> interface;
  std::shared_ptr<const ir::Module> module;
  Statistics statistics;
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
