#include "pipeline/analysis/context_table.h"

#include <algorithm>
#include <span>

#include "absl/hash/hash.h"
#include "absl/types/span.h"

namespace hypha::pipeline {
namespace {

size_t HashOf(const Body& body, ContextId scope, std::span<const Value> inputs) {
  return absl::HashOf(body.id, scope, absl::MakeConstSpan(inputs));
}

}  // namespace

bool ContextTable::Matches(const Entry& entry, const Body& body, ContextId scope,
                           std::span<const Value> inputs) const {
  const Context& context = solution_.contexts[entry.context];
  return entry.scope == scope && context.body == &body &&
         std::ranges::equal(context.inputs(), inputs);
}

ContextId ContextTable::Find(const Body& body, ContextId scope,
                             std::span<const Value> inputs) const {
  if (body.id >= std::ssize(first_of_body_)) return kNoContext;
  const Entry& first = first_of_body_[body.id];
  if (first.context == kNoContext || Matches(first, body, scope, inputs)) return first.context;
  const auto others = others_.find(HashOf(body, scope, inputs));
  if (others == others_.end()) return kNoContext;
  for (const Entry& entry : others->second) {
    if (Matches(entry, body, scope, inputs)) return entry.context;
  }
  return kNoContext;
}

void ContextTable::Add(ContextId id, ContextId scope) {
  const Context& context = solution_.contexts[id];
  first_of_body_.resize(solution_.bodies.size());
  Entry& first = first_of_body_[context.body->id];
  if (first.context == kNoContext) {
    first = {id, scope};
  } else {
    others_[HashOf(*context.body, scope, context.inputs())].push_back({id, scope});
  }
}

}  // namespace hypha::pipeline
