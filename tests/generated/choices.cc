#include "tests/generated/choices.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace hypha::generated {
namespace {

class Shrinker {
 public:
  Shrinker(std::vector<int> script, absl::FunctionRef<void(Choices&)> generate,
           absl::FunctionRef<bool(const std::vector<int>&)> fails)
      : generate_(generate), fails_(fails), best_(Replay(std::move(script))) {}

  std::vector<int> Run() {
    for (std::vector<int> before; before != best_.made();) {
      before = best_.made();
      // An expression ends after those inside it, so this takes the largest first.
      for (size_t i = best_.expressions().size(); i-- > 0;) {
        if (i < best_.expressions().size()) ShrinkExpression(i);
      }
      for (size_t i = 0; i < best_.made().size(); ++i) TryReplacing(i, i + 1, std::vector{0});
    }
    return best_.made();
  }

 private:
  Choices Replay(std::vector<int> script) const {
    Choices choices(std::move(script));
    generate_(choices);
    return choices;
  }

  // Tries a leaf in its place, and then each expression inside it.
  void ShrinkExpression(size_t index) {
    const auto [start, end] = best_.expressions()[index];
    if (TryReplacing(start, end, std::vector{0, 0})) return;
    while (index-- > 0 && best_.expressions()[index].first >= start) {
      const auto [first, last] = best_.expressions()[index];
      if (TryReplacing(start, end, std::span(best_.made()).subspan(first, last - first))) return;
    }
  }

  bool TryReplacing(size_t start, size_t end, std::span<const int> replacement) {
    const std::span<const int> old = best_.made();
    std::vector<int> script;
    for (const std::span<const int> part : {old.first(start), replacement, old.subspan(end)}) {
      script.insert(script.end(), part.begin(), part.end());
    }
    Choices tried = Replay(std::move(script));
    const std::vector<int>& made = tried.made();
    const bool is_simpler =
        made.size() == old.size() ? made < best_.made() : made.size() < old.size();
    if (!is_simpler || !fails_(made)) return false;
    best_ = std::move(tried);
    return true;
  }

  absl::FunctionRef<void(Choices&)> generate_;
  absl::FunctionRef<bool(const std::vector<int>&)> fails_;
  Choices best_;
};

}  // namespace

int Choices::Below(int count) {
  uint64_t drawn = made_.size() < script_.size() ? script_[made_.size()] : 0;
  if (random_) drawn = (*random_)();
  return made_.emplace_back(static_cast<int>(drawn % count));
}

std::vector<int> Shrink(std::vector<int> script, absl::FunctionRef<void(Choices&)> generate,
                        absl::FunctionRef<bool(const std::vector<int>&)> fails) {
  return Shrinker(std::move(script), generate, fails).Run();
}

}  // namespace hypha::generated
