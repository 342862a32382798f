// Names in nested scopes, where an inner one hides an outer one.

#ifndef HYPHA_IR_TEXT_SCOPE_H_
#define HYPHA_IR_TEXT_SCOPE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/diagnostic.h"
#include "ir/module.h"

namespace hypha::ir {

// A lookup takes constant time however deep the scopes are. The names must outlive it.
class Scopes {
 public:
  void Open() { starts_.push_back(static_cast<int>(definitions_.size())); }

  void Close() {
    for (; std::ssize(definitions_) > starts_.back(); definitions_.pop_back()) {
      innermost_[definitions_.back().name] = definitions_.back().hidden;
    }
    starts_.pop_back();
  }

  // If the innermost scope already has `name`, keeps and returns what it means.
  std::optional<Operand> Define(std::string_view name, Operand meaning) {
    int& index = innermost_.try_emplace(name, kUndefined).first->second;
    if (index >= starts_.back()) return definitions_[index].meaning;
    const int hidden = std::exchange(index, static_cast<int>(definitions_.size()));
    definitions_.push_back({.name = name, .meaning = meaning, .hidden = hidden});
    return std::nullopt;
  }

  std::optional<Operand> Find(std::string_view name) const {
    const auto entry = innermost_.find(name);
    if (entry == innermost_.end() || entry->second == kUndefined) return std::nullopt;
    return definitions_[entry->second].meaning;
  }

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
  static constexpr int kUndefined = -1;

  struct Definition {
    std::string_view name;
    Operand meaning;
    int hidden = kUndefined;
  };

  std::vector<Definition> definitions_;
  std::vector<int> starts_ = {0};
  absl::flat_hash_map<std::string_view, int> innermost_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_SCOPE_H_
