// The memory behind a Lattice: the interned values, and results that it has worked out before.

#ifndef HYPHA_ABSTRACT_STORE_H_
#define HYPHA_ABSTRACT_STORE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "abstract/lattice.h"
#include "abstract/persistent_map.h"
#include "abstract/value.h"

namespace hypha::abstract {

// Sums over the items of a container, from which its derived parts follow. Replacing an item takes
// its share out and puts that of the new item in.
struct Tally {
  void Add(size_t position, Value item, int sign);

  size_t hash = 0;
  int64_t leaves = 0;
  int32_t depth = 0;
  int32_t deepest_items = 0;  // When this falls to zero, `depth` must be found again.
  int32_t references = 0;
  int32_t functions = 0;
  int32_t undetermined = 0;
  int32_t unknown_sizes = 0;
};

// A long tuple from Lattice::WithItem is kept as the changes to an earlier tuple, so that a
// thousand updates do not make a thousand copies. Its items, type and constant are made on first
// use. So are the type and constant of a container that holds such a tuple; it has no `base`.
struct Deferred {
  Value base;  // Is never itself kept as changes.
  PersistentMap<Value> changes;
  Tally tally;
  std::once_flag is_filled;  // Threads that run a program may read its types.
};

struct Lattice::Store {
  // It repeats the hash, so that the table can grow without reading every value from memory.
  struct Entry {
    bool operator==(const Entry& other) const;

    size_t hash;
    const Parts* parts;
  };
  struct Hash {
    size_t operator()(const Entry& entry) const { return entry.hash; }
  };

  Entry Add(Parts parts);

  // Values lie in large blocks, and never move. They outlive the analysis that made them, so small
  // allocations would leave its memory in pieces too small to be of use.
  std::vector<std::vector<Parts>> blocks;
  absl::flat_hash_set<Entry, Hash> interned;
  std::deque<Deferred> deferred;
  // The many values of a kind that has no parts, such as functions, share one type.
  std::array<ir::Type, static_cast<int>(Kind::kMonad) + 1> simple_types;
  std::array<Value, static_cast<int>(Kind::kMonad) + 1> simple;
  std::array<Value, std::size(ir::kAllDTypes)> scalars;

  // Tuples share their items, so without these a walk could take exponential time.
  absl::flat_hash_map<std::pair<Value, Value>, Value> joins;
  absl::flat_hash_map<Value, Value> without_constants;
  absl::flat_hash_map<Value, Value> read;
  absl::flat_hash_map<Value, Value> sensitivities;

  // Without these, each step on a long tuple would take time in proportion to its length.
  absl::flat_hash_map<Value, Value> joined_items;
  absl::flat_hash_map<std::pair<Value, Value>, Value> joins_of_each_item;
  absl::flat_hash_map<Value, Tally> tallies;
  absl::flat_hash_map<std::tuple<Value, size_t, Value>, Value> with_items;
};

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_STORE_H_
