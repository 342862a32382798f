// Keeps the results of memoized functions from run to run, until one of their weights changes.

#ifndef HYPHA_BACKEND_VM_MEMOS_H_
#define HYPHA_BACKEND_VM_MEMOS_H_

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"

namespace hypha::backend::vm {

// Any number of runs may use it at once. `weights` is always all of the run's weights.
class Memos {
 public:
  std::optional<Value> Find(const Memo& memo, std::span<const Value> weights);
  // Notes a call that found nothing, and says whether to keep its result: only if the last such
  // call was for the same weights. A program that runs once, or whose weights are set before each
  // run, then never holds both them and what is made of them.
  bool ShouldKeep(const Memo& memo, std::span<const Value> weights);
  void Keep(const Memo& memo, std::span<const Value> weights, const Value& result, Heap& heap);

 private:
  struct Entry {
    static Entry For(const Memo& memo, std::span<const Value> weights);
    bool IsFor(const Memo& memo, std::span<const Value> weights) const;

    std::vector<int64_t> identities;  // Of the weights: an address, or the bits of one element.
    // While these are held, nothing can write to the weights, or put others at their addresses.
    std::vector<Value> held;
    std::optional<Value> result;
  };

  std::mutex mutex_;
  absl::flat_hash_map<const Memo*, Entry> entries_;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_MEMOS_H_
