#include "pipeline/analysis/functions.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "pipeline/analysis/termination.h"

namespace hypha::pipeline {

FunctionId Functions::Add(Function function) {
  if (function.site < 0) function.site = next_label_++;
  if (function.skeleton < 0) function.skeleton = function.site;
  solution_.functions.push_back(std::move(function));
  return static_cast<FunctionId>(solution_.functions.size()) - 1;
}

Value Functions::OfPrimitive(const ops::Primitive& primitive) {
  const auto [entry, is_new] = primitives_.try_emplace(&primitive);
  if (is_new) entry->second = Add({.kind = FunctionKind::kPrimitive, .primitive = &primitive});
  return solution_.lattice.Function(entry->second);
}

Value Functions::OfGraph(ir::GraphId graph) {
  const auto [entry, is_new] = closed_graphs_.try_emplace(graph);
  if (is_new) entry->second = Add({.graph = graph});
  return solution_.lattice.Function(entry->second);
}

Value Functions::Instantiate(const ir::Type& type) {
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
    entry->second = Add({.kind = FunctionKind::kSignature, .signature = type, .captures = {plain}});
  }
  return lattice.Function(entry->second,
                          type.kind() == ir::TypeKind::kSignature ? type : ir::Type());
}

int32_t Functions::SiteOf(const Body& body, int32_t step) {
  // A graph is one site, whichever bodies name it.
  const Step& maker = body.steps[step];
  const auto key = maker.kind == StepKind::kClosure
                       ? std::pair<const Body*, int32_t>(nullptr, maker.graph)
                       : std::pair(&body, step);
  const auto [entry, is_new] = sites_.try_emplace(key, next_label_);
  if (is_new) ++next_label_;
  return entry->second;
}

// A closure's identity holds its creating context, and so the closures among that one's inputs.
int Functions::CountAncestorsAtSite(ContextId creator, int32_t site) const {
  std::vector<Value> pending;
  const auto visit = [&](std::span<const Value> values) {
    for (const Value value : values) {
      if (value.parts().holds_function) pending.push_back(value);
    }
  };
  visit(solution_.contexts[creator].inputs());
  absl::flat_hash_set<Value> seen_values;
  absl::flat_hash_set<FunctionId> seen;
  int own = 0;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen_values.insert(value).second) continue;
    visit(value.items());
    for (const FunctionId id : value.functions()) {
      if (!seen.insert(id).second) continue;
      const Function& function = solution_.functions[id];
      own += function.site == site ? 1 : 0;
      if (seen.size() > kMaxClosureAncestors) return std::max(own, kMaxClosureNesting);
      if (function.creator != kNoContext) visit(solution_.contexts[function.creator].inputs());
    }
  }
  return own;
}

FunctionId Functions::Closure(FunctionKind kind, ContextId creator, int32_t step,
                              std::span<const Value> captures, ContextId cycle) {
  const auto [entry, is_new] = closures_.try_emplace({creator, step});
  if (!is_new) return entry->second;
  const Body& body = *solution_.contexts[creator].body;
  Function function{.kind = kind,
                    .graph = body.steps[step].graph,
                    .creator = creator,
                    .step = step,
                    .site = SiteOf(body, step),
                    .captures = {captures.begin(), captures.end()}};
  if (kind == FunctionKind::kDeclared) function.signature = *body.steps[step].annotation;
  const int ancestors = cycle == kNoContext ? 0 : CountAncestorsAtSite(creator, function.site);
  // A backpropagator is tied to the layout of one call, so it is never merged with another.
  if (kind == FunctionKind::kBackprop) {
    return entry->second = ancestors < kMaxBackpropNesting ? Add(std::move(function)) : kNoFunction;
  }
  if (ancestors >= kMaxClosureNesting) {
    const auto [summary, is_first] =
        summaries_.try_emplace({function.site, cycle, Skeletons(captures)});
    if (is_first) summary->second = Add(std::move(function));
    return entry->second = summary->second;
  }
  if (function.is_wrapper()) {
    for (const FunctionId wrapped : captures.front().functions()) {
      function.wrapping = std::max(function.wrapping, solution_.functions[wrapped].wrapping + 1);
    }
    if (function.wrapping <= kMaxSkeletonWrapping) {
      const Value wrapped = Skeleton(captures.front());
      function.skeleton =
          wrapper_skeletons_.try_emplace({function.site, wrapped}, next_label_++).first->second;
    }
  }
  return entry->second = Add(std::move(function));
}

Value Functions::ComputeSkeleton(Value value) {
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
      std::vector<FunctionId>& labels = parts.functions;
      for (const FunctionId id : value.functions()) {
        labels.push_back(solution_.functions[id].skeleton);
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

Value Functions::Skeleton(Value value) {
  if (const auto found = skeletons_.find(value); found != skeletons_.end()) return found->second;
  const Value skeleton = ComputeSkeleton(value);
  return skeletons_[value] = skeleton;
}

std::vector<Value> Functions::Skeletons(std::span<const Value> values) {
  std::vector<Value> skeletons;
  skeletons.reserve(values.size());
  for (const Value value : values) skeletons.push_back(Skeleton(value));
  return skeletons;
}

}  // namespace hypha::pipeline
