// Builds an ONNX graph in the manner of an imperative program.
//
// Values pass in and out of branches and loops through variables. The builder works out the inputs
// and outputs of each subgraph from the variables that it reads and sets:
//
//   const Variable larger = builder.NewVariable(DType::kF32, rank, builder.depth());
//   builder.If(condition,
//              [&] { builder.Set(larger, a); ... },
//              [&] { builder.Set(larger, b); ... });
//   const Name result = builder.Get(larger);

#ifndef HYPHA_IR_ONNX_GRAPH_BUILDER_H_
#define HYPHA_IR_ONNX_GRAPH_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/literal.h"
#include "ir/onnx/onnx.pb.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir::onnx {

// A value of the graph. It can be used until the subgraph that made it ends.
enum class Name : int32_t { kNone = -1 };  // NOLINT(performance-enum-size): it holds any number.
enum class Variable : int32_t {};

// How many subgraphs lie around a place. The main graph has 0.
using Depth = int;

// Protobuf reads messages 100 deep, and each subgraph takes three.
inline constexpr Depth kMaxSubgraphDepth = 30;

class GraphBuilder {
 public:
  using Attributes = std::vector<std::pair<std::string, Literal>>;
  using Code = absl::FunctionRef<absl::Status()>;

  GraphBuilder() : scopes_(1) {}

  // Keeps a name for an input, a weight or an output, so that no other value is given it.
  void Reserve(const std::string& name) { reserved_.insert(name); }

  // These belong to the main graph. A name that is taken gets a suffix.
  Name AddInput(std::string name, DType dtype, const Shape& shape,
                const std::optional<Tensor>& default_value = std::nullopt);
  Name AddInitializer(const Tensor& tensor, std::string name = "");
  void AddOutput(Name value, std::string name, DType dtype, const Shape& shape);

  // A scalar or a tensor.
  Name Constant(const Literal& literal);
  Name Int(int64_t value) { return Constant(Literal::Int(value)); }
  // A node that repeats an earlier one is not added again.
  std::vector<Name> AddNode(std::string_view op, std::span<const Name> inputs,
                            const Attributes& attributes, int output_count);
  Name Call(std::string_view op, std::initializer_list<Name> inputs,
            const Attributes& attributes = {}) {
    return AddNode(op, {inputs.begin(), inputs.size()}, attributes, 1).front();
  }
  // Adds a node that fails unless `condition` holds, and has `message` in its name.
  void Assert(Name condition, std::string_view message);

  Depth depth() const { return static_cast<Depth>(scopes_.size()) - 1; }
  Depth DepthOf(Name value) const { return values_[static_cast<size_t>(value)].depth; }

  // A variable lives in the graph at the depth `owner`. Until it is set it holds a zero of rank 0,
  // an empty tensor of a higher rank, or an empty sequence.
  Variable NewVariable(DType dtype, int rank, Depth owner);
  Variable NewSequence(DType dtype, Depth owner);
  Name Get(Variable variable) { return Find(variable, depth(), /*carries=*/true); }
  // The same for a variable that the rest of the enclosing loops will not set, so that they need
  // not carry it from trip to trip.
  Name GetSettled(Variable variable) { return Find(variable, depth(), /*carries=*/false); }
  void Set(Variable variable, Name value) { SetAt(depth(), variable, value); }
  // Sets a variable that is new, as if that had been done in an enclosing graph.
  void SetAt(Depth depth, Variable variable, Name value) {
    scopes_[depth].bindings[variable] = value;
  }

  absl::Status If(Name condition, Code on_true, Code on_false);
  // Makes `limit` trips or, for kNone, goes on while each trip sets `goes_on` to true. The body is
  // given the number of the trip.
  absl::Status Loop(Name limit, std::optional<Variable> goes_on,
                    absl::FunctionRef<absl::Status(Name trip)> body);

  // Leaves out the nodes and initializers that nothing needs.
  proto::Graph Finish() &&;

 private:
  struct LiteralHash {
    size_t operator()(const Literal& literal) const { return literal.Hash(); }
  };
  struct ValueInfo {
    std::string text;
    Depth depth = 0;
  };
  struct VariableInfo {
    DType dtype = DType::kBool;
    std::optional<int> rank;  // A sequence has none.
    Depth owner = 0;
  };
  struct Scope {
    bool is_loop = false;
    proto::Graph graph;
    std::map<Variable, Name> bindings;
    std::map<Variable, Name> carried;  // What each variable is called when a trip starts.
    absl::flat_hash_map<std::string, std::vector<Name>> nodes;  // By their encoding.
  };

  const std::string& TextOf(Name value) const { return values_[static_cast<size_t>(value)].text; }
  const VariableInfo& InfoOf(Variable variable) const {
    return variables_[static_cast<size_t>(variable)];
  }
  Name NewName(Depth depth, std::string wanted = "");
  Name Find(Variable variable, Depth depth, bool carries);
  Name Unset(Variable variable);
  proto::Type TypeOf(Variable variable) const;
  void Declare(proto::ValueInfo& info, Name value, proto::Type type) const;
  void AddSubgraphOutput(Scope& scope, Name value, proto::Type type);
  absl::Status Open(bool is_loop);
  Scope Close();

  std::deque<Scope> scopes_;
  std::vector<ValueInfo> values_;
  std::vector<VariableInfo> variables_;
  absl::flat_hash_set<std::string> reserved_;
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<Literal, Name, LiteralHash> constants_;
  // A loop's input that turned out never to change is only another name for a value outside it.
  absl::flat_hash_map<std::string, std::string> aliases_;
};

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_GRAPH_BUILDER_H_
