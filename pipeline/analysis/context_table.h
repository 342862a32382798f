// Finds the context, if there is one, that a body already has for a list of inputs.

#ifndef HYPHA_PIPELINE_ANALYSIS_CONTEXT_TABLE_H_
#define HYPHA_PIPELINE_ANALYSIS_CONTEXT_TABLE_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// A context is identified by its body, its inputs and its scope (see ContextPolicy::Call). The
// table reads inputs from the contexts themselves, so they must not change once a context is added.
class ContextTable {
 public:
  explicit ContextTable(const Solution& solution) : solution_(solution) {}

  ContextId Find(const Body& body, ContextId scope, std::span<const Value> inputs) const;
  void Add(ContextId id, ContextId scope);

 private:
  struct Entry {
    ContextId context = kNoContext;
    ContextId scope = kNoContext;
  };

  bool Matches(const Entry& entry, const Body& body, ContextId scope,
               std::span<const Value> inputs) const;

  const Solution& solution_;
  // Most bodies have one context, which is found without hashing.
  std::vector<Entry> first_of_body_;
  absl::flat_hash_map<size_t, absl::InlinedVector<Entry, 1>> others_;  // By hash.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CONTEXT_TABLE_H_
