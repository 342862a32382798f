// The memory behind a Lattice: the interned values, and results that it has worked out before.

#ifndef HYPHA_ABSTRACT_STORE_H_
#define HYPHA_ABSTRACT_STORE_H_

#include <array>
#include <cstddef>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "abstract/lattice.h"
#include "abstract/value.h"

namespace hypha::abstract {

struct Lattice::Store {
  struct Hash {
    size_t operator()(const Parts* parts) const { return parts->hash; }
  };
  struct Equal {
    bool operator()(const Parts* a, const Parts* b) const;
  };

  std::deque<Parts> values;
  absl::flat_hash_set<const Parts*, Hash, Equal> interned;
  std::array<Value, static_cast<int>(Kind::kMonad) + 1> simple;
  std::array<Value, std::size(ir::kAllDTypes)> scalars;

  // Tuples share their items, so without these a walk could take exponential time.
  absl::flat_hash_map<std::pair<Value, Value>, Value> joins;
  absl::flat_hash_map<Value, Value> without_constants;
  absl::flat_hash_map<Value, Value> read;
  absl::flat_hash_map<Value, Value> sensitivities;
};

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_STORE_H_
