// Makes the bodies of graphs, and generates those of other functions, each when first needed.

#ifndef HYPHA_PIPELINE_ANALYSIS_BODIES_H_
#define HYPHA_PIPELINE_ANALYSIS_BODIES_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ops/composite/composites.h"
#include "ops/definition/call.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

class Bodies {
 public:
  Bodies(Solution& solution, Callables& callables);

  const Body& OfGraph(ir::GraphId graph);
  // What `call` runs when it calls a primitive or a wrapper. The inputs are
  // the function's captures, then the arguments as written.
  const Body& OfFunction(const Callable& callable, const Step& call, int argument_count);
  // One level of a HyperMap, whose arguments are the inputs.
  const Body& OfHyperMap(const Step& call, std::span<const Value> arguments);
  // The expansion of a composite for exactly these arguments, which are the inputs. Each of its
  // steps has the location of the call.
  std::variant<const Body*, ops::Failure> OfComposite(const Step& call,
                                                      std::span<const Value> arguments);

 private:
  // Identifies a generated body by the place of the call, the callee's name, the numbers of
  // captures and inputs, the keywords, and one option.
  using GeneratedKey = std::tuple<uint32_t, std::string_view, int, int, const std::string*, Value>;

  // A slot that is valid only while the body with this id is being lowered.
  struct LocalSlot {
    int32_t body = -1;
    int32_t slot = -1;
  };

  Use Find(Body& body, ir::Operand value);
  Use Lower(Body& body, ir::Operand operand, ir::Location location);
  Use LowerCall(Body& body, ir::NodeId id);
  bool IsBranch(ir::NodeId choice, ir::NodeId call) const;
  Use LowerBranch(Body& body, ir::NodeId id);
  void AppendCaptures(Body& body, ir::GraphId graph, std::vector<Use>& uses);

  Body& NewGenerated(std::string_view name, ir::Location location, int capture_count,
                     int input_count);
  Use Apply(Body& body, std::string_view primitive, std::span<const Use> arguments);
  Use Item(Body& body, Use tuple, int64_t index);
  Use PickGradients(Body& body, Use differentiated, Use seed, Value wrt);
  Use CallTransformed(Body& body, const Callable& callable, const Step& call);

  Solution& solution_;
  Callables& callables_;
  const ir::Module& module_;
  std::vector<const ops::Primitive*> primitives_;  // By the module's index; null when unknown.
  std::vector<const Body*> graphs_;
  std::vector<uint8_t> use_counts_;  // By node. A count stops at 2.
  absl::flat_hash_map<GeneratedKey, const Body*> generated_;
  ops::Composites composites_;
  absl::flat_hash_map<std::pair<ir::NodeId, std::vector<Value>>, const Body*> expansions_;

  // These members describe the graph that is being lowered.
  std::vector<int32_t> slots_;  // By node.
  absl::flat_hash_map<ir::WeightId, int32_t> weight_slots_;
  std::vector<LocalSlot> closures_;  // By graph.
  // These are members only so that their memory is used again.
  std::vector<Use> call_uses_;
  std::vector<Use> captured_uses_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_BODIES_H_
