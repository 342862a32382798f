#include "backend/runtime/type_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

using ir::TypeKind;

void AppendSizes(const ir::Type& type, std::vector<ir::Dim>& sizes) {
  if (type.kind() == TypeKind::kTensor || type.kind() == TypeKind::kRef) {
    sizes.insert(sizes.end(), type.shape().dims().begin(), type.shape().dims().end());
  } else if (type.kind() == TypeKind::kTuple) {
    for (const ir::Type& item : type.items()) AppendSizes(item, sizes);
  }
}

}  // namespace

std::vector<bool> WeightsInUse(const ir::Module& module) {
  std::vector<bool> in_use(module.weights.size());
  const auto mark = [&](ir::Operand operand) {
    if (operand.kind == ir::OperandKind::kWeight) in_use[operand.index] = true;
  };
  for (const ir::Node& node : module.nodes) std::ranges::for_each(node.arguments, mark);
  for (const ir::Graph& graph : module.graphs) {
    if (graph.result.has_value()) mark(*graph.result);
  }
  if (std::ranges::count(module.primitives, "MakeRefKey") == 0) return in_use;
  absl::flat_hash_set<std::string_view> strings;
  for (const ir::Literal& literal : module.literals) {
    if (literal.kind() == ir::LiteralKind::kString) strings.insert(literal.text());
  }
  for (size_t i = 0; i < in_use.size(); ++i) {
    if (strings.contains(module.weights[i].name)) in_use[i] = true;
  }
  return in_use;
}

bool TypeCheck::FitsShape(std::span<const int64_t> sizes, const ir::Shape& shape) {
  if (!shape.has_rank()) return true;
  if (shape.rank() != std::ssize(sizes)) return false;
  for (const bool names_alone : {true, false}) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const ir::Dim& size = shape[axis];
      if (size.is_constant() && size.value() != sizes[axis]) return false;
      if (!size.is_symbolic() || size.name().has_value() != names_alone) continue;
      if (is_first_look_ && !names_alone) continue;
      const ir::Dim known = size.Substitute(sizes_);
      if (known.is_unknown()) continue;
      const int64_t expected =
          known.is_constant() ? known.value()
                              : sizes_.try_emplace(known.ToString(), sizes[axis]).first->second;
      if (expected != sizes[axis]) return false;
    }
  }
  return true;
}

bool TypeCheck::Fits(const Value& value, const ir::Type& type) {
  switch (type.kind()) {
    case TypeKind::kUndetermined:
      return true;
    case TypeKind::kScalar:
      return value.is_scalar() && value.dtype() == type.dtype();
    case TypeKind::kRef:
      if (!value.is_reference()) return false;
      [[fallthrough]];
    case TypeKind::kTensor: {
      const Value& tensor = context_.Read(value);
      return tensor.is_tensor() && tensor.dtype() == type.dtype() &&
             FitsShape(tensor.sizes(), type.shape());
    }
    case TypeKind::kTuple:
      return value.is_tuple() &&
             std::ranges::equal(value.items(), type.items(),
                                [this](const Value& x, const ir::Type& t) { return Fits(x, t); });
    case TypeKind::kIntTuple:
      return value.is_tuple() && std::ranges::all_of(value.items(), [](const Value& item) {
               return item.is_scalar() && item.dtype() == ir::DType::kI64;
             });
    case TypeKind::kTagged:
      return Fits(value, type.inner());
    case TypeKind::kSignature:
      return value.type().kind() == TypeKind::kFunction;
    default:
      return value.type().kind() == type.kind();
  }
}

std::string TypeCheck::Where(std::span<const ir::Dim> sizes) const {
  std::map<std::string, int64_t> bound;
  for (const ir::Dim& size : sizes) {
    for (const std::string& name : size.Names()) {
      if (const auto found = sizes_.find(name); found != sizes_.end()) bound.insert(*found);
    }
  }
  if (bound.empty()) return "";
  return absl::StrCat(", where ", absl::StrJoin(bound, " and ", absl::PairFormatter(" is ")));
}

absl::Status TypeCheck::Mismatch(std::string_view what, const Value& value, const ir::Type& type,
                                 ir::Location location) const {
  std::vector<ir::Dim> sizes;
  AppendSizes(type, sizes);
  return ir::ErrorAt(
      *context_.module().source, location,
      absl::StrCat(what, " is ", context_.TypeOf(value).ToShortString(),
                   ", but its type is given as ", type.ToShortString(), Where(sizes)));
}

absl::Status TypeCheck::CheckNode(ir::NodeId id, const Value& value) {
  const ir::Node& node = context_.module().nodes[id];
  if (!node.annotation.is_binding() || Fits(value, node.annotation.type)) return absl::OkStatus();
  return Mismatch(node.name.empty() ? "this value" : absl::StrCat("%", node.name), value,
                  node.annotation.type, node.location);
}

absl::Status TypeCheck::CheckResult(ir::GraphId id, const Value& value) {
  const ir::Graph& graph = context_.module().graphs[id];
  if (Fits(value, graph.result_annotation.type)) return absl::OkStatus();
  return Mismatch(absl::StrCat("the result of @", graph.name), value, graph.result_annotation.type,
                  graph.result_location);
}

absl::Status TypeCheck::CheckStart(ir::GraphId entry, std::span<const Value> inputs,
                                   const std::vector<bool>& weights_in_use) {
  const ir::Module& module = context_.module();
  const ir::Graph& graph = module.graphs[entry];
  const std::span<const Value> weights = context_.weights();
  if (inputs.size() != graph.parameters.size() || weights.size() != module.weights.size()) {
    return ir::ErrorAt(
        *module.source, graph.location,
        absl::StrCat("@", graph.name, " needs ", graph.parameters.size(), " inputs and ",
                     module.weights.size(), " weights, but was given ", inputs.size(), " and ",
                     weights.size()));
  }
  for (const bool is_first_look : {true, false}) {
    is_first_look_ = is_first_look;
    for (size_t i = 0; i < inputs.size(); ++i) {
      HYPHA_RETURN_IF_ERROR(CheckNode(graph.parameters[i], inputs[i]));
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      const ir::Weight& weight = module.weights[i];
      if (weights[i].Is(Kind::kNone)) {
        if (!weights_in_use[i]) continue;
        return ir::ErrorAt(*module.source, weight.location,
                           absl::StrCat("weight %", weight.name, " has no value"),
                           absl::StrCat("give it one; compile_graph takes ", weight.name,
                                        "=FILE.npy, or --random=SEED"));
      }
      if (weights[i].is_tensor() && Fits(weights[i], weight.type)) continue;
      return Mismatch(absl::StrCat("weight %", weight.name), weights[i], weight.type,
                      weight.location);
    }
  }
  return absl::OkStatus();
}

absl::Status TypeCheck::CheckConditions(ir::GraphId entry,
                                        std::span<const ir::SizeCondition> conditions) {
  for (const ir::SizeCondition& condition : conditions) {
    const ir::SizeCondition known = {condition.left.Substitute(sizes_), condition.relation,
                                     condition.right.Substitute(sizes_)};
    if (known.Decide() != false) continue;
    const ir::Dim sides[] = {condition.left, condition.right};
    return ir::ErrorAt(*context_.module().source, context_.module().graphs[entry].location,
                       absl::StrCat("the program needs ", condition.ToString(), Where(sides)));
  }
  return absl::OkStatus();
}

}  // namespace hypha::backend
