#include "ir/verifier.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/error_list.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/nesting.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ir/uses.h"

namespace hypha::ir {
namespace {

template <typename Store>
bool IsIndexOf(const Store& store, int32_t index) {
  return index >= 0 && index < std::ssize(store);
}

bool Fits(const Tensor& value, const Type& type) {
  const auto allows = [](const Dim& dim, int64_t size) {
    return !dim.is_constant() || dim == size;
  };
  return value.dtype() == type.dtype() &&
         (!type.shape().has_rank() ||
          std::ranges::equal(type.shape().dims(), value.sizes(), allows));
}

// Checks types and literals. They share their parts, so each tuple is visited once.
class ValueChecker {
 public:
  explicit ValueChecker(ErrorList& errors) : errors_(errors) {}

  template <typename Value>
  void Check(const Value& value, Location location) {
    location_ = location;
    if (Height(value, 0) <= kMaxNesting) return;
    Fail(absl::StrCat("a type or literal is nested more than ", kMaxNesting, " deep"));
  }

 private:
  void Fail(std::string_view message) { errors_.Add(location_, std::string(message)); }

  int Height(const Type& type, int depth) {
    switch (type.kind()) {
      case TypeKind::kTensor:
      case TypeKind::kRef:
        CheckShape(type.shape());
        return 0;
      case TypeKind::kTuple:
        return HeightOfItems(type.items(), depth);
      case TypeKind::kSignature:
      case TypeKind::kTagged:
        if (depth >= kMaxNesting) return kMaxNesting + 1;
        return std::max(HeightOfItems(type.items(), depth), 1 + Height(type.inner(), depth + 1));
      default:
        return 0;
    }
  }

  int Height(const Literal& literal, int depth) {
    if (literal.kind() == LiteralKind::kTensor) CheckTensor(literal.tensor());
    return literal.kind() == LiteralKind::kTuple ? HeightOfItems(literal.items(), depth) : 0;
  }

  template <typename Value>
  int HeightOfItems(const std::vector<Value>& items, int depth) {
    constexpr size_t kCheaperToRepeat = 8;
    if (depth >= kMaxNesting) return kMaxNesting + 1;
    if (const auto known = heights_.find(&items); known != heights_.end()) return known->second;
    int height = 1;
    for (const Value& item : items) height = std::max(height, 1 + Height(item, depth + 1));
    if (height > 1 || items.size() > kCheaperToRepeat) heights_.emplace(&items, height);
    return height;
  }

  bool CheckShape(const Shape& shape) {
    if (shape.dims().size() > kMaxRank) {
      Fail(absl::StrCat("a tensor has rank ", shape.rank(), ", and the limit is ", kMaxRank));
      return false;
    }
    sizes_.clear();
    for (const Dim& dim : shape.dims()) {
      if (dim.is_constant()) {
        sizes_.push_back(dim.value());
      } else if (dim.is_symbolic() && !CheckNamedSize(dim)) {
        return false;
      }
    }
    if (CheckedElementCount(sizes_)) return true;
    Fail(absl::StrCat("the shape ", shape.ToString(),
                      std::ranges::min(sizes_) < 0
                          ? " has a negative size"
                          : absl::StrCat(" has more than ", kMaxElements, " elements")));
    return false;
  }

  bool CheckNamedSize(const Dim& dim) {
    if (std::ranges::all_of(dim.Names(), IsWord)) return true;
    Fail(absl::StrCat("the size ", QuoteString(dim.ToString()), " has a name that is not a word"));
    return false;
  }

  void CheckTensor(const Tensor& tensor) {
    if (!CheckShape(Shape::Of(tensor.sizes()))) return;
    const std::span<const std::byte> bytes = tensor.bytes();
    const int64_t expected = tensor.element_count() * ByteSize(tensor.dtype());
    if (!tensor.is_splat() && std::ssize(bytes) != expected) {
      Fail(absl::StrCat("a tensor ", tensor.type().ToString(), " needs ", expected,
                        " bytes but has ", bytes.size()));
    } else if (tensor.dtype() == DType::kBool &&
               std::ranges::any_of(bytes, [](std::byte byte) { return byte > std::byte{1}; })) {
      Fail("a bool tensor holds a byte that is neither 0 nor 1");
    }
  }

  ErrorList& errors_;
  Location location_;
  std::vector<int64_t> sizes_;
  absl::flat_hash_map<const void*, int> heights_;
};

// Each stage relies on what the earlier ones have checked.
class Verifier {
 public:
  explicit Verifier(const Module& module)
      : module_(module), errors_(*module.source), values_(errors_) {}

  absl::Status Run() {
    CheckStores();
    CheckGraphs();
    HYPHA_RETURN_IF_ERROR(errors_.ToStatus());
    const GraphTree tree(module_);
    const OuterUses uses(module_);
    CheckVisibility(tree, uses);
    HYPHA_RETURN_IF_ERROR(errors_.ToStatus());
    CheckClosures(tree, uses);
    return errors_.ToStatus();
  }

 private:
  struct Listing {
    GraphId graph = kNoGraph;
    bool is_parameter = false;
  };

  std::string GraphName(GraphId id) const { return SpellName('@', module_.graphs[id].name); }

  std::string NodeName(NodeId id) const {
    const std::string& name = module_.nodes[id].name;
    return name.empty() ? absl::StrCat("node ", id) : SpellName('%', name);
  }

  void CheckStores() {
    absl::flat_hash_set<std::string_view> primitives;
    for (const std::string& name : module_.primitives) {
      if (!IsWord(name) || IsReservedWord(name)) {
        errors_.Add({}, absl::StrCat(QuoteString(name), " cannot be the name of a primitive"));
      } else if (!primitives.insert(name).second) {
        errors_.Add({}, absl::StrCat("the primitive ", name, " is listed twice"));
      }
    }
    absl::flat_hash_set<std::string_view> weights;
    for (const Weight& weight : module_.weights) {
      if (!weights.insert(weight.name).second) FailAt(weight, "is defined twice");
      CheckWeight(weight);
    }
    for (const Literal& literal : module_.literals) values_.Check(literal, {});
    const GraphId entry = module_.entry;
    if (entry != kNoGraph &&
        (!IsIndexOf(module_.graphs, entry) || module_.graphs[entry].parent != kNoGraph)) {
      errors_.Add({}, "the entry is not a top-level graph");
    }
  }

  void FailAt(const Weight& weight, std::string_view problem) {
    errors_.Add(weight.location,
                absl::StrCat("the weight ", SpellName('%', weight.name), " ", problem));
  }

  void CheckWeight(const Weight& weight) {
    if (weight.type.kind() != TypeKind::kTensor) {
      FailAt(weight, "must have a tensor type, such as f32[2,3] or f32[]");
      return;
    }
    values_.Check(weight.type, weight.location);
    const Shape& shape = weight.type.shape();
    if (weight.sparse_grad && shape.has_rank() && shape.rank() == 0) {
      FailAt(weight, "has no rows, so it cannot have a sparse gradient");
    }
    if (!weight.value) return;
    values_.Check(Literal::OfTensor(*weight.value), weight.location);
    if (!Fits(*weight.value, weight.type)) {
      FailAt(weight, absl::StrCat("is ", weight.type.ToString(), " but its value is ",
                                  weight.value->type().ToString()));
    }
  }

  void CheckGraphs() {
    listings_.resize(module_.nodes.size());
    for (GraphId id = 0; id < std::ssize(module_.graphs); ++id) {
      const Graph& graph = module_.graphs[id];
      if (graph.parent < kNoGraph || graph.parent >= id) {
        errors_.Add(graph.location, GraphName(id) + " does not come after the graph that holds it");
      } else if (graph.parent != kNoGraph && !module_.graphs[graph.parent].result) {
        errors_.Add(graph.location, GraphName(id) + " is inside a graph that returns nothing");
      }
      if (!graph.result && !graph.statements.empty()) {
        errors_.Add(graph.location, GraphName(id) + " has statements but returns nothing");
      }
      CheckSignature(id);
      for (const NodeId node : graph.parameters) List(node, {id, /*is_parameter=*/true});
      for (const NodeId node : graph.statements) List(node, {id, /*is_parameter=*/false});
      if (graph.result) CheckIndex(*graph.result, graph.result_location);
      values_.Check(graph.result_annotation.type, graph.location);
    }
    for (NodeId id = 0; id < std::ssize(module_.nodes); ++id) CheckNode(id);
  }

  void CheckSignature(GraphId id) {
    const Graph& graph = module_.graphs[id];
    const auto fail = [&](std::string_view problem) {
      errors_.Add(graph.location, absl::StrCat(GraphName(id), " ", problem));
    };
    if (graph.signature.size() != graph.parameters.size()) {
      fail("has a signature that does not match its parameters");
    }
    if (std::ranges::count(graph.signature, ParameterKind::kRest, &Parameter::kind) > 1) {
      fail("has more than one * parameter");
    }
    for (const Parameter& parameter : graph.signature) {
      if (parameter.kind == ParameterKind::kKeywords && &parameter != &graph.signature.back()) {
        fail("has a parameter after its ** parameter");
      }
      if (!parameter.default_value) continue;
      if (parameter.kind != ParameterKind::kPlain) fail("has a default for a * or ** parameter");
      values_.Check(*parameter.default_value, graph.location);
    }
  }

  void List(NodeId id, Listing listing) {
    if (!IsIndexOf(module_.nodes, id)) {
      errors_.Add(module_.graphs[listing.graph].location,
                  GraphName(listing.graph) + " lists a node that does not exist");
    } else if (listings_[id].graph != kNoGraph) {
      FailListing(id, listing.graph);
    } else {
      listings_[id] = listing;
    }
  }

  void FailListing(NodeId id, GraphId graph) {
    errors_.Add(module_.nodes[id].location,
                absl::StrCat(NodeName(id), " is wrongly listed by ", GraphName(graph)));
  }

  void CheckNode(NodeId id) {
    const Node& node = module_.nodes[id];
    const auto [graph, is_parameter] = listings_[id];
    if (graph == kNoGraph) return errors_.Add(node.location, NodeName(id) + " belongs to no graph");
    if (node.graph != graph || node.is_parameter != is_parameter) FailListing(id, graph);
    values_.Check(node.annotation.type, node.location);
    if (is_parameter) return;
    CheckIndex(node.callee, node.location);
    for (const Operand argument : node.arguments) CheckIndex(argument, node.location);
    if (!node.keywords.empty()) CheckKeywords(node);
  }

  void CheckKeywords(const Node& node) {
    if (node.keywords.size() > node.arguments.size()) {
      errors_.Add(node.location, "this call has more keywords than arguments");
    }
    absl::flat_hash_set<std::string_view> seen;
    for (const std::string& keyword : node.keywords) {
      if (seen.insert(keyword).second) continue;
      errors_.Add(node.location, absl::StrCat("this call gives two values for ", keyword));
    }
  }

  bool Exists(Operand operand) const {
    switch (operand.kind) {
      case OperandKind::kNode:
        return IsIndexOf(module_.nodes, operand.index);
      case OperandKind::kLiteral:
        return IsIndexOf(module_.literals, operand.index);
      case OperandKind::kGraph:
        return IsIndexOf(module_.graphs, operand.index);
      case OperandKind::kWeight:
        return IsIndexOf(module_.weights, operand.index);
      case OperandKind::kPrimitive:
        return IsIndexOf(module_.primitives, operand.index);
    }
    return false;
  }

  void CheckIndex(Operand operand, Location location) {
    if (!Exists(operand))
      errors_.Add(location, "an operand refers to something that does not exist");
  }

  void CheckVisibility(const GraphTree& tree, const OuterUses& uses) {
    std::vector<bool> is_open(module_.graphs.size());
    const auto check = [&](GraphId user, const Use& use) {
      const auto [kind, index] = use.operand;
      const bool is_node = kind == OperandKind::kNode;
      const GraphId owner = is_node ? uses.DefinitionOf(index).graph : tree.parent(index);
      if (owner != kNoGraph && !is_open[owner]) {
        errors_.Add(use.location,
                    absl::StrCat(is_node ? NodeName(index) : GraphName(index), " belongs to ",
                                 GraphName(owner), " and is not visible in ", GraphName(user)));
      } else if (is_node && owner == user) {
        errors_.Add(use.location, NodeName(index) + " is used before it is defined");
      }
    };
    tree.Walk(
        [&](GraphId id) {
          is_open[id] = true;
          for (const Use& use : uses.Of(id)) check(id, use);
        },
        [&](GraphId id) { is_open[id] = false; });
  }

  void CheckClosures(const GraphTree& tree, const OuterUses& uses) {
    const std::vector<int> ready = ReadyPoints(tree, uses);
    for (GraphId id = 0; id < std::ssize(module_.graphs); ++id) {
      for (const Use& use : uses.Of(id)) {
        const auto [kind, closure] = use.operand;
        if (kind != OperandKind::kGraph || tree.parent(closure) != id) continue;
        if (ready[closure] <= use.position) continue;
        const NodeId late = module_.graphs[id].statements[ready[closure] - 1];
        errors_.Add(use.location,
                    absl::StrCat(GraphName(closure), " is used before ", NodeName(late),
                                 ", which it captures, is defined"),
                    absl::StrCat("move this below the definition of ", NodeName(late)));
        errors_.AddNote(module_.nodes[late].location, NodeName(late) + " is defined here");
      }
    }
  }

  const Module& module_;
  ErrorList errors_;
  ValueChecker values_;
  std::vector<Listing> listings_;  // By node.
};

}  // namespace

absl::Status Verify(const Module& module) {
  if (module.source == nullptr) return absl::InvalidArgumentError("the module's source is null");
  return Verifier(module).Run();
}

}  // namespace hypha::ir
