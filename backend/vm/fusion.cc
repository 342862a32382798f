#include "backend/vm/fusion.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/vm/code.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {
namespace {

// A statement that is put off keeps its operands alive, so it is not put off by more than this.
constexpr int kFurthestDelay = 64;

bool IsBoxedTensor(const ir::Type& type) {
  return type.kind() == ir::TypeKind::kTensor && type.shape().has_rank() && type.shape().rank() > 0;
}

// Whether two tensors of this type are sure to have the same sizes.
bool HasDefiniteSizes(const ir::Type& type) {
  return std::ranges::none_of(type.shape().dims(), &ir::Dim::is_unknown);
}

// Walks a graph backwards. A statement joins the group that holds every use of it.
class Fuser {
 public:
  Fuser(const ir::Module& module, ir::GraphId graph, std::span<const Callee> callees,
        std::span<const int32_t> use_counts)
      : module_(module),
        statements_(module.graphs[graph].statements),
        callees_(callees),
        use_counts_(use_counts) {}

  Fusion Run() && {
    fusion_.roles.assign(statements_.size(), Fusion::kAlone);
    for (int position = static_cast<int>(statements_.size()) - 1; position >= 0; --position) {
      const ir::NodeId id = statements_[position];
      const ir::Node& node = module_.nodes[id];
      if (node.callee.kind != ir::OperandKind::kPrimitive) {
        wanted_.clear();  // Nothing is put off past the call of a graph.
      } else if (Absorb(id, position)) {
        fusion_.roles[position] = Fusion::kAbsorbed;
      } else if (IsElementwise(node) || IsWeightUpdate(node)) {
        fusion_.roles[position] = static_cast<int32_t>(fusion_.groups.size());
        fusion_.groups.emplace_back();
        roots_.push_back({position, IsElementwise(node) ? node.annotation.type
                                                        : TypeOf(module_, node.arguments[0])});
        Extend(fusion_.roles[position], id);
      }
    }
    for (Group& group : fusion_.groups) std::ranges::reverse(group.chain);
    return std::move(fusion_);
  }

 private:
  struct Root {
    int position;
    ir::Type type;
  };
  // The uses of a value by the first group seen to use it.
  struct Wanted {
    int group;
    int uses;
    ir::NodeId user;
  };

  const Callee& CalleeOf(const ir::Node& node) const { return callees_[node.callee.index]; }
  std::string_view NameOf(const ir::Node& node) const {
    return module_.primitives[node.callee.index];
  }

  bool IsElementwise(const ir::Node& node) const {
    const Callee& callee = CalleeOf(node);
    return callee.elementwise != nullptr && node.keywords.empty() &&
           node.arguments.size() == callee.primitive->params.size() &&
           node.annotation.is_binding() && IsBoxedTensor(node.annotation.type);
  }

  bool IsWeightUpdate(const ir::Node& node) const {
    if ((NameOf(node) != "AssignAdd" && NameOf(node) != "AssignSub") || !node.keywords.empty() ||
        node.arguments.size() != 2 || node.arguments[0].kind != ir::OperandKind::kWeight) {
      return false;
    }
    const ir::Type type = TypeOf(module_, node.arguments[0]);
    return IsBoxedTensor(type) && HasDefiniteSizes(type) &&
           type == TypeOf(module_, node.arguments[1]);
  }

  void Extend(int group, ir::NodeId id) {
    fusion_.groups[group].chain.push_back(id);
    for (const ir::Operand argument : module_.nodes[id].arguments) {
      if (argument.kind != ir::OperandKind::kNode) continue;
      Wanted& wanted = wanted_.try_emplace(argument.index, Wanted{group, 0, id}).first->second;
      if (wanted.group == group) ++wanted.uses;
    }
  }

  bool Absorb(ir::NodeId id, int position) {
    const auto entry = wanted_.extract(id);
    if (entry.empty() || entry.mapped().uses != use_counts_[id]) return false;
    const Wanted& wanted = entry.mapped();
    const ir::Node& node = module_.nodes[id];
    const ir::Type& type = node.annotation.type;
    const Root& root = roots_[wanted.group];
    Group& group = fusion_.groups[wanted.group];
    if (node.annotation.role != ir::TypeRole::kProven || !IsBoxedTensor(type) ||
        type.shape() != root.type.shape() || root.position - position > kFurthestDelay) {
      return false;
    }
    if (IsElementwise(node)) {
      const bool is_addend =
          group.accumulation.has_value() && group.accumulation->addend == ir::Operand::OfNode(id);
      if (is_addend || group.chain.size() == kMaxFusedSteps) return false;
      Extend(wanted.group, id);
      return true;
    }
    const Kernel* kernel = CalleeOf(node).kernel;
    if (kernel == nullptr || group.head.has_value() || type != root.type ||
        module_.nodes[statements_[root.position]].annotation.role != ir::TypeRole::kProven ||
        type.dtype() < ir::DType::kF32 || !HasDefiniteSizes(type) ||
        CalleeOf(node).primitive->effect != ops::Effect::kNone) {
      return false;
    }
    if (kernel->accumulates && wanted.uses == 1) Accumulate(group, id, wanted.user);
    if (kernel->takes_epilogue || group.accumulation.has_value()) group.head = id;
    return group.head.has_value();
  }

  // The operand of a binary `user` that is not `id`.
  ir::Operand Other(ir::NodeId user, ir::NodeId id) const {
    const std::vector<ir::Operand>& arguments = module_.nodes[user].arguments;
    return arguments[arguments[0] == ir::Operand::OfNode(id) ? 1 : 0];
  }

  // A constant that leaves the dtype of a tensor beside it as it is.
  std::optional<double> Factor(ir::Operand operand, ir::DType dtype) const {
    if (operand.kind != ir::OperandKind::kLiteral) return std::nullopt;
    const ir::Literal& literal = module_.literals[operand.index];
    if (literal.kind() == ir::LiteralKind::kScalar) {
      return ir::Literal::Float(literal.AsDouble(), dtype).AsDouble();
    }
    if (literal.kind() != ir::LiteralKind::kTensor || literal.tensor().element_count() != 1 ||
        literal.dtype() != dtype) {
      return std::nullopt;
    }
    return literal.tensor().DoubleAt(0);
  }

  // Takes `addend ± head` or `addend ± constant * head` out of the chain, if it is there.
  void Accumulate(Group& group, ir::NodeId head, ir::NodeId sum) const {
    const ir::Type& type = module_.nodes[head].annotation.type;
    ir::NodeId term = head;
    std::optional<double> multiple = 1;
    if (NameOf(module_.nodes[sum]) == "Mul" && sum != group.chain[0] && use_counts_[sum] == 1) {
      multiple = Factor(Other(sum, head), type.dtype());
      term = sum;
      sum = *std::ranges::find_if(group.chain, [&](ir::NodeId id) {
        return std::ranges::count(module_.nodes[id].arguments, ir::Operand::OfNode(term)) > 0;
      });
    }
    const ir::Node& node = module_.nodes[sum];
    const bool adds = NameOf(node) == "Add" || NameOf(node) == "AssignAdd";
    const bool subtracts = (NameOf(node) == "Sub" || NameOf(node) == "AssignSub") &&
                           node.arguments[1] == ir::Operand::OfNode(term);
    if (!multiple.has_value() || (!adds && !subtracts)) return;
    const ir::Operand addend = Other(sum, term);
    const bool is_in_chain =
        addend.kind == ir::OperandKind::kNode && std::ranges::count(group.chain, addend.index) > 0;
    if (is_in_chain || TypeOf(module_, addend) != type) return;
    group.accumulation = {sum, addend, adds ? *multiple : -*multiple};
    std::erase_if(group.chain, [&](ir::NodeId id) { return id == sum || id == term; });
  }

  const ir::Module& module_;
  std::span<const ir::NodeId> statements_;
  std::span<const Callee> callees_;
  std::span<const int32_t> use_counts_;
  Fusion fusion_;
  std::vector<Root> roots_;  // Parallel to the groups.
  absl::flat_hash_map<ir::NodeId, Wanted> wanted_;
};

}  // namespace

ir::Type TypeOf(const ir::Module& module, ir::Operand operand) {
  switch (operand.kind) {
    case ir::OperandKind::kNode: {
      const ir::Annotation& annotation = module.nodes[operand.index].annotation;
      return annotation.is_binding() ? annotation.type : ir::Type();
    }
    case ir::OperandKind::kLiteral:
      return module.literals[operand.index].type();
    case ir::OperandKind::kWeight:
      return module.weights[operand.index].type;
    default:
      return ir::Type::Of(ir::TypeKind::kFunction);
  }
}

std::vector<int32_t> CountUses(const ir::Module& module) {
  std::vector<int32_t> counts(module.nodes.size());
  const auto count = [&](ir::Operand operand) {
    if (operand.kind == ir::OperandKind::kNode) ++counts[operand.index];
  };
  for (const ir::Graph& graph : module.graphs) {
    for (const ir::NodeId id : graph.statements) {
      count(module.nodes[id].callee);
      std::ranges::for_each(module.nodes[id].arguments, count);
    }
    if (graph.result.has_value()) count(*graph.result);
  }
  return counts;
}

Fusion Fuse(const ir::Module& module, ir::GraphId graph, std::span<const Callee> callees,
            std::span<const int32_t> use_counts) {
  return Fuser(module, graph, callees, use_counts).Run();
}

}  // namespace hypha::backend::vm
