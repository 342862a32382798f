#include "backend/vm/memos.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"

namespace hypha::backend::vm {

Memos::Entry Memos::Entry::For(const Memo& memo, std::span<const Value> weights) {
  Entry entry;
  for (const int32_t id : memo.weights) entry.identities.push_back(weights[id].id());
  return entry;
}

bool Memos::Entry::IsFor(const Memo& memo, std::span<const Value> weights) const {
  return std::ranges::equal(identities, memo.weights,
                            [&](int64_t seen, int32_t id) { return seen == weights[id].id(); });
}

std::optional<Value> Memos::Find(const Memo& memo, std::span<const Value> weights) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(&memo);
  if (found == entries_.end() || !found->second.IsFor(memo, weights)) return std::nullopt;
  return found->second.result;
}

bool Memos::ShouldKeep(const Memo& memo, std::span<const Value> weights) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = entries_.try_emplace(&memo);
  if (is_new || !found->second.IsFor(memo, weights)) {
    found->second = Entry::For(memo, weights);
    return false;
  }
  return std::ranges::none_of(memo.weights, [&](int32_t id) { return weights[id].is_lent(); });
}

void Memos::Keep(const Memo& memo, std::span<const Value> weights, const Value& result,
                 Heap& heap) {
  Entry entry = Entry::For(memo, weights);
  for (const int32_t id : memo.weights) entry.held.push_back(weights[id]);
  heap.Release(result);
  entry.result = result;
  const std::scoped_lock lock(mutex_);
  entries_[&memo] = std::move(entry);
}

}  // namespace hypha::backend::vm
