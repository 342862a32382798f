// Finds what the result and the effects of a whole program depend on.

#ifndef HYPHA_PIPELINE_PASSES_LIVENESS_H_
#define HYPHA_PIPELINE_PASSES_LIVENESS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/flat/program.h"

namespace hypha::pipeline {

// Rows of various lengths in one block of memory.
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
  explicit Liveness(const flat::Program& program);

  std::vector<bool> routines;
  Rows<char> statements;  // By routine.
  Rows<char> parameters;  // By family.
  Rows<char> results;     // By family.
  Rows<char> captures;    // By kind of closure.
};

// An EnvSetItem whose key nothing reads is not live, though its result may be: that is then the env
// it was given.
Liveness FindLiveness(const flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LIVENESS_H_
