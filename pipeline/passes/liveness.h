// Finds what the result, the effects and the checks of a whole program depend on.

#ifndef HYPHA_PIPELINE_PASSES_LIVENESS_H_
#define HYPHA_PIPELINE_PASSES_LIVENESS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// A table whose rows have different lengths, kept in one block of memory.
template <typename T>
class Rows {
 public:
  template <typename Owners, typename Length>
  Rows(const Owners& owners, Length length) {
    starts_.reserve(owners.size() + 1);
    starts_.push_back(0);
    for (const auto& owner : owners) starts_.push_back(starts_.back() + length(owner));
    cells_.resize(starts_.back());
  }

  std::span<T> operator[](size_t row) {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }
  std::span<const T> operator[](size_t row) const {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }

 private:
  std::vector<size_t> starts_;
  std::vector<T> cells_;
};

struct Liveness {
  explicit Liveness(const ssa::Module& module);

  std::vector<bool> functions;
  Rows<char> instructions;  // By function.
  Rows<char> parameters;    // By callee set.
  Rows<char> results;       // By callee set.
  Rows<char> captures;      // By kind of closure.
};

// An EnvSetItem whose key nothing reads is not live, though its result may be: that is then the env
// it was given.
Liveness FindLiveness(const ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LIVENESS_H_
