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

  // Adds a row with `convert` of each of `items`.
  template <typename Items, typename Convert>
  void AddRow(const Items& items, Convert convert) {
    for (const auto& item : items) cells_.push_back(convert(item));
    starts_.push_back(static_cast<uint32_t>(cells_.size()));
  }

  // The cells of all the rows, in order.
  std::span<T> cells() { return cells_; }

  std::span<T> operator[](size_t row) {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }
  std::span<const T> operator[](size_t row) const {
    return {cells_.data() + starts_[row], cells_.data() + starts_[row + 1]};
  }

 private:
  template <typename>
  friend class Rows;

  std::vector<uint32_t> starts_ = {0};
  std::vector<T> cells_;
};

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_ROWS_H_
