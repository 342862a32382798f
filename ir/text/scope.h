// Names in nested scopes, where an inner one hides an outer one.

#ifndef HYPHA_IR_TEXT_SCOPE_H_
#define HYPHA_IR_TEXT_SCOPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "ir/diagnostic.h"
#include "ir/module.h"

namespace hypha::ir {

// A hash table chained through the stack of definitions, newest first. Closing a scope pops, and
// growing reads no name again, which a general map spends most of a large file's parse doing.
// The names must outlive it.
class Scopes {
 public:
  void Open() { starts_.push_back(static_cast<int>(definitions_.size())); }

  void Close() {
    for (; std::ssize(definitions_) > starts_.back(); definitions_.pop_back()) {
      buckets_[BucketOf(definitions_.back().hash)] = definitions_.back().next;
    }
    starts_.pop_back();
  }

  // If the innermost scope already has `name`, keeps and returns what it means.
  std::optional<Operand> Define(std::string_view name, Operand meaning) {
    const uint32_t hash = HashOf(name);
    if (const std::optional<Operand> earlier = Search(name, hash, starts_.back())) return earlier;
    if (2 * definitions_.size() >= buckets_.size()) Grow();
    definitions_.push_back({.name = name, .meaning = meaning, .hash = hash});
    Link(static_cast<int>(definitions_.size() - 1));
    return std::nullopt;
  }

  std::optional<Operand> Find(std::string_view name) const { return Search(name, HashOf(name), 0); }

  // The visible name that `name` is likely a misspelling of, or an empty string.
  std::string Closest(std::string_view name) const {
    constexpr size_t kMaxCandidates = 10'000;
    std::vector<std::string> names;
    for (auto definition = definitions_.rbegin();
         definition != definitions_.rend() && names.size() < kMaxCandidates; ++definition) {
      names.emplace_back(definition->name);
    }
    return ClosestName(name, names);
  }

 private:
  static constexpr int kEnd = -1;

  struct Definition {
    std::string_view name;
    Operand meaning;
    uint32_t hash = 0;
    int next = kEnd;
  };

  // Large programs number their names. Those that differ only in the last character get buckets
  // side by side, so that most of them need no wait for memory.
  static uint32_t HashOf(std::string_view name) {
    if (name.empty()) return 0;
    return absl::HashOf(name.substr(0, name.size() - 1)) + static_cast<uint8_t>(name.back());
  }

  size_t BucketOf(uint32_t hash) const { return hash & (buckets_.size() - 1); }

  std::optional<Operand> Search(std::string_view name, uint32_t hash, int oldest) const {
    for (int i = buckets_[BucketOf(hash)]; i >= oldest; i = definitions_[i].next) {
      if (definitions_[i].hash == hash && definitions_[i].name == name)
        return definitions_[i].meaning;
    }
    return std::nullopt;
  }

  void Link(int index) {
    definitions_[index].next = std::exchange(buckets_[BucketOf(definitions_[index].hash)], index);
  }

  void Grow() {
    buckets_.assign(4 * buckets_.size(), kEnd);
    definitions_.reserve(buckets_.size() / 2);
    for (int i = 0; i < std::ssize(definitions_); ++i) Link(i);
  }

  std::vector<Definition> definitions_;
  std::vector<int> starts_ = {0};
  std::vector<int> buckets_ = {kEnd, kEnd};  // A power of two of them.
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_SCOPE_H_
