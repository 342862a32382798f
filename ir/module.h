// A program: weights, and graphs of calls in A-normal form, held in flat stores.

#ifndef HYPHA_IR_MODULE_H_
#define HYPHA_IR_MODULE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/type.h"

namespace hypha::ir {

// Positions in the stores of a Module.
using NodeId = int32_t;
using GraphId = int32_t;
using WeightId = int32_t;

inline constexpr GraphId kNoGraph = -1;

enum class OperandKind : uint8_t { kNode, kLiteral, kGraph, kWeight, kPrimitive };

// What a call calls or passes, and what a graph returns.
struct Operand {
  OperandKind kind = OperandKind::kNode;
  int32_t index = -1;  // Into the module's store of that kind.

  static Operand OfNode(NodeId node) { return {OperandKind::kNode, node}; }
  static Operand OfGraph(GraphId graph) { return {OperandKind::kGraph, graph}; }
  static Operand OfWeight(WeightId weight) { return {OperandKind::kWeight, weight}; }
  friend bool operator==(Operand, Operand) = default;
};

// What the type on a node or a result means. All but kHint print as an annotation.
enum class TypeRole : uint8_t {
  kAbsent,
  kDeclared,  // An annotation: analysis refines by it, and a backend checks it at run time.
  kProven,    // Inferred by the compiler. A backend relies on it; analysis treats it as declared.
  kHint,      // Stored in a saved model. Used only for a primitive that has no rule.
};

struct Annotation {
  TypeRole role = TypeRole::kAbsent;
  Type type;

  bool is_binding() const { return role == TypeRole::kDeclared || role == TypeRole::kProven; }
};

// A parameter or a call. A tuple is a call of MakeTuple, and `%y = %x` one of Identity.
struct Node {
  std::string name;  // Empty for an intermediate value. Need not be unique.
  GraphId graph = kNoGraph;
  Location location;
  Annotation annotation;
  bool is_parameter = false;
  Operand callee;
  std::vector<Operand> arguments;
  std::vector<std::string> keywords;  // The names of the last keywords.size() arguments.
};

struct Graph {
  std::string name;  // Need not be unique.
  GraphId parent = kNoGraph;
  Location location;
  std::vector<NodeId> parameters;
  std::vector<Parameter> signature;  // Parallel to `parameters`.
  std::vector<NodeId> statements;    // In the order they run.
  std::optional<Operand> result;     // Absent while the graph has no body.
  Location result_location;
  Annotation result_annotation;
};

struct Weight {
  std::string name;
  Type type;  // A tensor type.
  bool sparse_grad = false;
  std::optional<Tensor> value;
  Location location;
};

// Plain data: make one with ir/builder.h or a reader, and check it with ir/verifier.h.
struct Module {
  std::shared_ptr<const Source> source = std::make_shared<const Source>();
  std::vector<Node> nodes;
  std::vector<Graph> graphs;  // A parent comes before the graphs it holds.
  std::vector<Weight> weights;
  std::vector<Literal> literals;
  std::vector<std::string> primitives;  // Distinct names, which a registry gives meaning.
  GraphId entry = kNoGraph;             // Set by a saved model, and by the compiler.
  // What a saved model calls the items of its result. It may be empty.
  std::vector<std::string> output_names;
  // Of a compiled module: the primitives that an embedder defined. A name alone does not show
  // that, because such a primitive may take the name of a standard one.
  std::vector<std::string> custom_primitives;
};

// The top-level graph called `name` or, when that is empty, the module's entry, `main`, or the
// only top-level graph. The error lists the choices.
absl::StatusOr<GraphId> FindEntry(const Module& module, std::string_view name = "");

// For each graph, the values of enclosing graphs that it uses, itself or through the graphs that
// it names, in ascending order. Weights are not captured.
std::vector<std::vector<NodeId>> CapturedValues(const Module& module);

}  // namespace hypha::ir

#endif  // HYPHA_IR_MODULE_H_
