// Analyzes a module for given input types, and compiles the result to a specialized module.

#ifndef HYPHA_PIPELINE_DRIVER_H_
#define HYPHA_PIPELINE_DRIVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"
#include "ops/definition/registry.h"
#include "pipeline/compile.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

inline constexpr int64_t kDefaultMaxCallDepth = 100'000'000;

struct AnalysisOptions {
  ir::GraphId entry = ir::kNoGraph;  // By default, what ir::FindEntry gives.
  // By the position of an entry parameter: a type to replace the declared one, and a value that
  // analysis may see.
  std::map<int, ir::Type> input_types;
  std::map<int, ir::Literal> input_constants;
  std::map<ir::WeightId, ir::Type> weight_types;
  int64_t max_call_depth = kDefaultMaxCallDepth;
};

struct Solution;

// What is known about a module for one set of input types. Not thread-safe.
class Analysis {
 public:
  explicit Analysis(std::unique_ptr<Solution> solution);
  Analysis(Analysis&&) noexcept;
  Analysis& operator=(Analysis&&) noexcept;
  ~Analysis();

  const ir::Module& module() const;
  ir::GraphId entry() const;
  std::vector<ir::Type> input_types() const;
  // The module's weights, with the types that were in force.
  const std::vector<ir::Weight>& weights() const;
  ir::Type result_type() const;
  // The result, when all of it is known. A refkey is given as its weight's name.
  std::optional<ir::Literal> result_constant() const;
  // The distinct types of a node, over the contexts that reach it.
  std::vector<ir::Type> TypesOf(ir::NodeId node) const;
  // What must hold of the named sizes for any run to succeed.
  const std::vector<ir::SizeCondition>& conditions() const;
  const std::vector<ir::Diagnostic>& warnings() const;
  // Returns the weights that the program can write, in ascending order.
  std::vector<ir::WeightId> written_weights() const;
  int64_t context_count() const;

  // Every graph in every context, with abstract values and the reason for each widening.
  std::string Dump() const;
  // Why the values called `name` have their types.
  absl::StatusOr<std::string> Explain(std::string_view name) const;

  // The specialized program, with transforms expanded. Its entry has the source's parameters, and
  // it has the source's weights, both in the same order.
  absl::StatusOr<std::shared_ptr<const ssa::Module>> Compile(const CompileOptions& options = {}) &;
  // The same, but it frees the analysis before the passes run, which lowers the peak of memory.
  absl::StatusOr<std::shared_ptr<const ssa::Module>> Compile(const CompileOptions& options = {}) &&;

 private:
  std::unique_ptr<Solution> solution_;
};

// `module` must pass ir::Verify. A failure carries every independent error as a diagnostic.
absl::StatusOr<Analysis> Analyze(std::shared_ptr<const ir::Module> module, ops::Registry registry,
                                 const AnalysisOptions& options = {});

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_DRIVER_H_
