#include "pipeline/analysis/callables.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "pipeline/analysis/context_policy.h"

namespace hypha::pipeline {
namespace {

bool HoldsFunction(Value value) { return value.parts().holds_function; }

}  // namespace

CallableId Callables::Add(Callable callable, int32_t height) {
  callable_heights_.push_back(height);
  if (callable.site < 0) callable.site = next_label_++;
  if (callable.skeleton < 0) callable.skeleton = callable.site;
  solution_.callables.push_back(std::move(callable));
  return static_cast<CallableId>(solution_.callables.size()) - 1;
}

Value Callables::OfPrimitive(const ops::Primitive& primitive) {
  const auto [entry, is_new] = primitives_.try_emplace(&primitive);
  if (is_new) entry->second = Add({.kind = CallableKind::kPrimitive, .primitive = &primitive});
  return solution_.lattice.Function(entry->second);
}

Value Callables::OfGraph(ir::GraphId graph) {
  const auto [entry, is_new] = closed_graphs_.try_emplace(graph);
  if (is_new) entry->second = Add({.graph = graph});
  return solution_.lattice.Function(entry->second);
}

Value Callables::Instantiate(const ir::Type& type) {
  abstract::Lattice& lattice = solution_.lattice;
  const Value plain = lattice.FromType(type);
  if (!plain.parts().holds_function) return plain;
  if (plain.Is(Kind::kTagged)) return lattice.Tagged(Instantiate(type.inner()));
  if (plain.Is(Kind::kTuple)) {
    std::vector<Value> items;
    for (const ir::Type& item : type.items()) items.push_back(Instantiate(item));
    return lattice.Tuple(std::move(items));
  }
  const auto [entry, is_new] = signatures_.try_emplace(type.ToString());
  if (is_new) {
    entry->second = Add({.kind = CallableKind::kSignature, .signature = type, .captures = {plain}});
  }
  return lattice.Function(entry->second,
                          type.kind() == ir::TypeKind::kSignature ? type : ir::Type());
}

int32_t Callables::SiteOf(const Body& body, int32_t step) {
  // All closures of one graph count as made at one site, whichever bodies make them.
  const Step& maker = body.steps[step];
  if (maker.kind == StepKind::kClosure) return maker.graph;
  const auto [entry, is_new] = sites_.try_emplace({&body, step}, next_label_);
  if (is_new) ++next_label_;
  return entry->second;
}

std::pair<ir::GraphId, uint32_t> Callables::SourceOf(const Callable& callable) const {
  if (callable.kind == CallableKind::kGraph) return {callable.graph, 0};
  return {ir::kNoGraph,
          solution_.contexts[callable.creator].body->steps[callable.step].location.index};
}

// Returns the closures that were passed to the context that made this one, and their ancestors in
// turn. Only those that were made inside a recursion count.
std::vector<const Callable*> Callables::AncestorsOf(const Callable& callable) const {
  std::vector<Value> pending;
  const auto visit = [&](std::span<const Value> values) {
    for (const Value value : values) {
      if (value.parts().holds_function) pending.push_back(value);
    }
  };
  visit(solution_.contexts[callable.creator].inputs());
  std::vector<const Callable*> ancestors;
  absl::flat_hash_set<Value> seen_values;
  absl::flat_hash_set<CallableId> seen;
  while (!pending.empty() && ancestors.size() <= kMaxClosureAncestors) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen_values.insert(value).second) continue;
    visit(value.items());
    for (const CallableId id : value.functions()) {
      const Callable& ancestor = solution_.callables[id];
      if (!ancestor.is_made_in_cycle || !seen.insert(id).second) continue;
      ancestors.push_back(&ancestor);
      visit(solution_.contexts[ancestor.creator].inputs());
    }
  }
  return ancestors;
}

bool Callables::IsMerged(const Callable& callable) const {
  // A backpropagator cannot be merged, because it depends on the layout of one call.
  if (callable.kind == CallableKind::kBackprop) return false;
  if (merging_.sources.contains(SourceOf(callable))) return true;
  return merging_.restarts >= kMaxRestarts && !AncestorsOf(callable).empty();
}

bool Callables::GoesOnForEver(const Callable& callable) {
  const std::vector<const Callable*> ancestors = AncestorsOf(callable);
  const auto own = std::ranges::count(ancestors, callable.site, &Callable::site);
  if (callable.kind == CallableKind::kBackprop) return own >= kMaxBackpropNesting;
  const bool is_deep = ancestors.size() >= kDeepClosureAncestors;
  if (own < kMaxClosureNesting && ancestors.size() <= kMaxClosureAncestors &&
      (!is_deep || ++deep_closures_[callable.site] < kMaxDeepClosures)) {
    return false;
  }
  merging_.sources.insert(SourceOf(callable));
  for (const Callable* ancestor : ancestors) merging_.sources.insert(SourceOf(*ancestor));
  ++merging_.restarts;
  return true;
}

// Returns the value with each function in it replaced by the empty set.
Value Callables::Outline(Value value) {
  if (!value.parts().holds_function) return value;
  if (const auto found = outlines_.find(value); found != outlines_.end()) return found->second;
  const Value outline = solution_.lattice.Intern(
      {.kind = value.kind(), .items = Outlines(value.items()), .names = value.parts().names});
  return outlines_[value] = outline;
}

std::vector<Value> Callables::Outlines(std::span<const Value> values) {
  std::vector<Value> outlines;
  outlines.reserve(values.size());
  for (const Value value : values) outlines.push_back(Outline(value));
  return outlines;
}

int32_t Callables::HeightOf(Value value) {
  if (!value.parts().holds_function) return 0;
  if (value.functions().size() == 1) return callable_heights_[value.functions().front()];
  if (const auto found = heights_.find(value); found != heights_.end()) return found->second;
  int32_t height = 0;
  for (const Value item : value.items()) height = std::max(height, HeightOf(item));
  for (const CallableId id : value.functions()) {
    height = std::max(height, callable_heights_[id]);
  }
  return heights_[value] = height;
}

int64_t Callables::Height(std::span<const Value> values) {
  int64_t sum = 0;
  for (const Value value : values) sum += HeightOf(value);
  return sum;
}

// Of several labels the newest stands for all, so there are no more labels than structures.
int32_t Callables::StructureSoFar(Value value) {
  if (!HoldsFunction(value)) return 0;
  if (const auto found = structures_.find(value); found != structures_.end()) return found->second;
  int32_t label = 0;
  for (const Value item : value.items()) label = std::max(label, StructureSoFar(item));
  for (const CallableId id : value.functions()) {
    // A merged closure may have come to hold a later one.
    if (id < std::ssize(callable_structures_)) label = std::max(label, callable_structures_[id]);
  }
  return structures_[value] = label;
}

int32_t Callables::CapturedStructure(Value value) {
  if (!HoldsFunction(value)) return 0;
  // Going in the order in which they were made needs no recursion along a chain of closures.
  while (callable_structures_.size() < solution_.callables.size()) {
    int32_t label = 0;
    std::vector<Value> containers;
    for (const Value capture : solution_.callables[callable_structures_.size()].captures) {
      label = std::max(label, StructureSoFar(capture));
      if (capture.Is(Kind::kTuple) || capture.Is(Kind::kDict)) {
        containers.push_back(Outline(Skeleton(capture)));
      }
    }
    if (!containers.empty()) {
      label = std::max(label, solution_.lattice.Tuple(std::move(containers)).id() + 1);
    }
    callable_structures_.push_back(label);
  }
  return StructureSoFar(value);
}

CallableId Callables::Closure(CallableKind kind, ContextId creator, int32_t step,
                              std::span<const Value> captures, ContextId cycle, ContextId owner) {
  const auto [entry, is_new] = closures_.try_emplace({creator, step});
  if (!is_new) return entry->second;
  const Body& body = *solution_.contexts[creator].body;
  Callable callable{.kind = kind,
                    .graph = body.steps[step].graph,
                    .creator = creator,
                    .step = step,
                    .site = SiteOf(body, step),
                    .captures = {captures.begin(), captures.end()}};
  if (kind == CallableKind::kDeclared) callable.signature = *body.steps[step].annotation;
  if (kind == CallableKind::kTransformed) callable.primitive = body.steps[step].primitive;
  callable.is_made_in_cycle = cycle != kNoContext;
  const auto merge = [&](ContextId scope, std::vector<Value> outlines) {
    const auto [summary, is_first] =
        summaries_.try_emplace({callable.site, scope, std::move(outlines)});
    if (is_first) summary->second = Add(std::move(callable));
    return entry->second = summary->second;
  };
  if (callable.is_made_in_cycle && IsMerged(callable)) {
    return merge(cycle, Outlines(Skeletons(captures)));
  }
  // Gradients are not merged, because a merged one could seem to differentiate itself.
  const bool may_merge = kind == CallableKind::kGraph || kind == CallableKind::kPartial;
  if (owner != kNoContext && may_merge && std::ranges::any_of(captures, HoldsFunction)) {
    return merge(owner, Outlines(captures));
  }
  if (callable.is_made_in_cycle && GoesOnForEver(callable)) return kNoCallable;
  int32_t height = 0;
  if (!callable.is_made_in_cycle) {
    for (const Value capture : captures) height = std::max(height, HeightOf(capture) + 1);
  }
  if (callable.is_wrapper()) {
    for (const CallableId wrapped : captures.front().functions()) {
      callable.wrapping = std::max(callable.wrapping, solution_.callables[wrapped].wrapping + 1);
    }
    if (callable.wrapping <= kMaxSkeletonWrapping) {
      const Value wrapped = Skeleton(captures.front());
      callable.skeleton =
          wrapper_skeletons_.try_emplace({callable.site, wrapped}, next_label_++).first->second;
    }
  }
  return entry->second = Add(std::move(callable), height);
}

Value Callables::ComputeSkeleton(Value value) {
  abstract::Lattice& lattice = solution_.lattice;
  switch (value.kind()) {
    case Kind::kScalar:
      return lattice.Scalar(value.dtype());
    case Kind::kTensor:
      return lattice.Tensor(value.dtype(), ir::Shape::UnknownRank());
    case Kind::kRef:
      return lattice.FromType(ir::Type::Ref(value.dtype(), ir::Shape::UnknownRank()));
    case Kind::kKey:
    case Kind::kRefKey:
      return lattice.Of(value.kind());
    case Kind::kFunction: {
      abstract::Parts parts{.kind = Kind::kFunction};
      abstract::CallableIds& labels = parts.functions;
      for (const CallableId id : value.functions()) {
        labels.push_back(solution_.callables[id].skeleton);
      }
      std::ranges::sort(labels);
      labels.erase(std::ranges::unique(labels).begin(), labels.end());
      return lattice.Intern(std::move(parts));
    }
    case Kind::kTuple:
      if (value.items().size() > kMaxSkeletonShape &&
          lattice.LiesWithin(value, lattice.Of(Kind::kIntTuple))) {
        return lattice.Of(Kind::kIntTuple);
      }
      [[fallthrough]];
    case Kind::kDict:
    case Kind::kTagged:
      return lattice.Intern(
          {.kind = value.kind(), .items = Skeletons(value.items()), .names = value.parts().names});
    default:
      return value;
  }
}

Value Callables::Skeleton(Value value) {
  if (const auto found = skeletons_.find(value); found != skeletons_.end()) return found->second;
  const Value skeleton = ComputeSkeleton(value);
  return skeletons_[value] = skeleton;
}

std::vector<Value> Callables::Skeletons(std::span<const Value> values) {
  std::vector<Value> skeletons;
  skeletons.reserve(values.size());
  for (const Value value : values) skeletons.push_back(Skeleton(value));
  return skeletons;
}

}  // namespace hypha::pipeline
