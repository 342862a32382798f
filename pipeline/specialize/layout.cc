#include "pipeline/specialize/layout.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace hypha::pipeline {
namespace {

// A closure is boxed when its captures, counting those of the closures among them, pass these
// limits. Only a shallow closure, such as the gradient of a large model, may hold many values.
// Deeper ones share parts, so their types could take exponential space to write out.
constexpr int kMaxUnboxedDepth = 24;
constexpr int kShallowDepth = 3;
constexpr int64_t kMaxShallowLeaves = 1 << 16;

void AppendLeaves(Value representation, int64_t limit, std::vector<Value>& leaves) {
  if (!Layout::IsSplit(representation, limit)) return leaves.push_back(representation);
  for (const Value item : representation.items()) AppendLeaves(item, limit, leaves);
}

}  // namespace

// Decides for each closure, in order, whether it is boxed. Every cycle of closures has a member
// that holds itself or a later one, and boxing that member breaks the cycle.
Layout::Layout(Solution& solution, ssa::Module& module)
    : solution_(solution), module_(module), is_unboxed_(solution.callables.size()) {
  for (CallableId id = 0; id < std::ssize(solution.callables); ++id) {
    int64_t leaves = 0;
    is_unboxed_[id] = std::ranges::all_of(solution.callables[id].captures, [&](Value capture) {
      if (HoldsUndecided(capture, id)) return false;
      const abstract::Parts& parts = Representation(capture).parts();
      leaves += capture.parts().holds_function ? parts.leaves : 0;
      return parts.depth < kMaxUnboxedDepth &&
             leaves <= (parts.depth <= kShallowDepth ? kMaxShallowLeaves : kMaxSplitLeaves);
    });
  }
}

bool Layout::HoldsUndecided(Value type, CallableId callable) const {
  if (!type.parts().holds_function || representations_.contains(type)) return false;
  if (type.Is(Kind::kFunction)) {
    return type.functions().size() == 1 && type.functions().front() >= callable;
  }
  return std::ranges::any_of(type.items(),
                             [&](Value item) { return HoldsUndecided(item, callable); });
}

const std::vector<Value>* Layout::PartsOf(Value type) const {
  if (type.Is(Kind::kTuple) || type.Is(Kind::kDict) || type.Is(Kind::kTagged)) return &type.items();
  if (type.functions().size() != 1 || !is_unboxed_[type.functions().front()]) return nullptr;
  return &solution_.callables[type.functions().front()].captures;
}

Value Layout::Representation(Value type) {
  const std::vector<Value>* parts = PartsOf(type);
  if (parts == nullptr) {
    if (type.Is(Kind::kBottom)) return solution_.lattice.Tuple({});
    return type.Is(Kind::kFunction) ? solution_.lattice.Of(Kind::kFunction) : type;
  }
  if (const auto found = representations_.find(type); found != representations_.end()) {
    return found->second;
  }
  std::vector<Value> items;
  items.reserve(parts->size());
  for (const Value part : *parts) items.push_back(Representation(part));
  return representations_[type] = solution_.lattice.Tuple(std::move(items));
}

std::vector<Value> Layout::LeafTypes(std::span<const Value> types, int64_t limit) {
  std::vector<Value> leaves;
  for (const Value type : types) AppendLeaves(Representation(type), limit, leaves);
  return leaves;
}

ssa::ClosureKindId Layout::KindOf(CallableId callable) {
  const auto [entry, is_new] = kinds_.try_emplace(callable);
  if (is_new) {
    entry->second = module_.AddClosureKind(LeafTypes(solution_.callables[callable].captures));
  }
  return entry->second;
}

}  // namespace hypha::pipeline
