// The decisions that a generator makes, recorded so that they can be replayed and shrunk.

#ifndef HYPHA_TESTS_GENERATED_CHOICES_H_
#define HYPHA_TESTS_GENERATED_CHOICES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace hypha::generated {

// 0 is always the simplest choice, and any sequence of choices gives a well-typed program.
class Choices {
 public:
  explicit Choices(uint64_t seed) : random_(seed) {}
  // Gives 0 once `script` is used up.
  explicit Choices(std::vector<int> script) : script_(std::move(script)) {}

  int Below(int count);
  bool OneIn(int count) { return Below(count) == count - 1; }
  template <typename Items>
  const auto& From(const Items& items) {
    return items[Below(static_cast<int>(std::size(items)))];
  }

  // Marks the choices made since there were `start` of them as those of one expression.
  void EndExpression(size_t start) { expressions_.emplace_back(start, made_.size()); }

  const std::vector<int>& made() const { return made_; }
  const std::vector<std::pair<size_t, size_t>>& expressions() const { return expressions_; }

 private:
  std::optional<std::mt19937_64> random_;
  std::vector<int> script_;
  std::vector<int> made_;
  std::vector<std::pair<size_t, size_t>> expressions_;
};

// Makes `script` shorter and lower for as long as it still fails. `generate` only makes choices.
std::vector<int> Shrink(std::vector<int> script, absl::FunctionRef<void(Choices&)> generate,
                        absl::FunctionRef<bool(const std::vector<int>&)> fails);

}  // namespace hypha::generated

#endif  // HYPHA_TESTS_GENERATED_CHOICES_H_
