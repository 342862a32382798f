// The state of reading one model. graphs.cc has the methods for graphs and their values,
// operators.cc those for calls, and subgraphs.cc those for If, Loop and Scan.

#ifndef HYPHA_IR_ONNX_IMPORTER_H_
#define HYPHA_IR_ONNX_IMPORTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/module.h"
#include "ir/onnx/container.h"
#include "ir/onnx/control_flow.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/onnx.pb.h"
#include "ir/onnx/problems.h"
#include "ir/onnx/reader.h"
#include "ir/onnx/scope.h"
#include "ir/onnx/uses.h"

namespace hypha::ir::onnx {

// Functions are written out at each call, so a small file could ask for any number of nodes. This
// is the most that they may add, counting their inputs, outputs and attributes too.
inline constexpr int64_t kMaxInlinedParts = 1 << 20;

// A problem does not stop the reading: `none` stands in for what could not be made.
class Importer {
 public:
  Importer(Container& container, const std::string& path, CompositeFinder find);

  absl::StatusOr<Module> Run() &&;

 private:
  using OperatorSets = google::protobuf::RepeatedPtrField<proto::OperatorSet>;

  // One node, with its names resolved.
  struct Call {
    const proto::Node& node;
    Site site;
    std::string_view domain;
    int64_t opset = 0;
    Operands inputs;
    Attributes attributes;  // Each is taken out when it is read, so those left are unsupported.
  };

  // graphs.cc
  Location AddPlace(std::string place);
  Frame FrameOf(const OperatorSets& imports, Location location);
  void Define(Scope& scope, std::string_view name, Operand value, Location location);
  Operand Find(const Scope& scope, std::string_view name, Location location);
  void ReadInputs(Scope& scope, const Site& site);
  std::optional<Tensor> ReadInitializer(const proto::Tensor& tensor, Location location);
  void ReadInitializers(const proto::Graph& graph, Scope& scope, const Site& site);
  Operand AddWeight(std::string name, Tensor value, Location location);
  void ReadNodes(const Nodes& nodes, Scope& scope, const Site& site);
  Operands ReadOutputs(const proto::Graph& graph, const Scope& scope, const Site& site);

  // operators.cc
  void ReadNode(const proto::Node& node, Scope& scope, const Site& site);
  Attributes ReadAttributes(const proto::Node& node, const Scope& scope, Location location);
  Operand ValueOf(const proto::Attribute& attribute, Location location);
  Operands ReadOperator(Call& call);
  Operands ReadComposite(Call& call, const std::string& name, std::span<const Parameter> signature);
  Operands ReadFunctionCall(Call& call, const proto::Function& function);
  Operand NextRandomKey(const Site& site);
  // Records a fault of the node, and gives stand-ins for its outputs.
  Operands Fail(Call& call, std::string_view problem);

  // subgraphs.cc
  std::optional<Subgraph> ReadSubgraph(Call& call, std::string_view name, bool is_loop_body);
  Operands ReadIf(Call& call);
  Operands ReadLoop(Call& call);
  std::optional<Operand> DeclaredType(const proto::ValueInfo& value, const Site& site);
  Operands ReadScan(Call& call);

  Container& container_;
  CompositeFinder find_;
  std::shared_ptr<Source> source_;
  Problems problems_;
  Builder builder_;
  Operand none_;

  NamedSizes named_sizes_;
  // For each `dim_param` of the inputs, the first input and axis that have it.
  std::map<std::string_view, std::pair<Operand, int>> size_origins_;
  absl::flat_hash_map<std::string, int> weight_names_;  // With the last suffix that was tried.
  // A function's constants are decoded once, however often it is called.
  absl::flat_hash_map<const void*, Operand> decoded_;

  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const proto::Function*>
      functions_;
  absl::flat_hash_set<const proto::Function*> open_functions_;
  int64_t inlined_parts_ = 0;
  int depth_ = 0;  // Of functions and subgraphs.

  std::optional<Operand> random_seed_;
  int64_t draw_count_ = 0;
  Operands loop_counters_;
};

// "ai.onnx" is another name for the default domain.
inline std::string_view DomainNamed(std::string_view name) { return name == "ai.onnx" ? "" : name; }

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_IMPORTER_H_
