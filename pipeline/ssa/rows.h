// A table whose rows have different lengths, kept in one block of memory.

#ifndef HYPHA_PIPELINE_SSA_ROWS_H_
#define HYPHA_PIPELINE_SSA_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace hypha::ssa {

template <typename T>
class Rows {
 public:
  Rows() = default;
  // Makes a row of `length(owner)` cells for each of `owners`.
  template <typename Owners, typename Length>
  Rows(const Owners& owners, Length length) {
    starts_.reserve(owners.size() + 1);
    starts_.push_back(0);
    for (const auto& owner : owners) starts_.push_back(starts_.back() + length(owner));
    cells_.resize(starts_.back());
  }

  // Makes rows of the same lengths as those of `other`, with `convert` of each of its cells.
  template <typename U, typename Convert>
  static Rows Converted(Rows<U> other, Convert convert) {
    Rows rows;
    rows.starts_ = std::move(other.starts_);
    rows.cells_.resize(other.cells_.size());
    std::ranges::transform(other.cells_, rows.cells_.begin(), convert);
    return rows;
  }

  std::span<T> operator[](size_t row) {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }
  std::span<const T> operator[](size_t row) const {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }

 private:
  template <typename>
  friend class Rows;

  std::vector<uint32_t> starts_;
  std::vector<T> cells_;
};

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_ROWS_H_
