// A list that grows at its end, and whose items never move.
//
// std::deque does the same in blocks of 512 bytes, which end up all over a used heap. A pass over
// the functions of a large program then waits for memory at every second one. These blocks double
// in size up to a limit, so a small list stays small and a long one lies mostly in order. What the
// items point at is still scattered, so a walk over a long list also prefetches that.

#ifndef HYPHA_ABSTRACT_STABLE_VECTOR_H_
#define HYPHA_ABSTRACT_STABLE_VECTOR_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

namespace hypha::abstract {

// Asks the processor to start loading the first few of these items into its cache.
template <typename T>
void Prefetch(const T* items, size_t count = 1) {
  constexpr size_t kLine = 64;
  const char* const start = reinterpret_cast<const char*>(items);
  const size_t bytes = std::min(count * sizeof(T), 7 * kLine);
  for (size_t offset = 0; offset < bytes; offset += kLine) __builtin_prefetch(start + offset);
  if (bytes > 0) __builtin_prefetch(start + bytes - 1);
}

// An item may have a member PrefetchParts(), which prefetches what it points at.
template <typename T>
class StableVector {
 public:
  template <typename List, typename Item>
  struct Iterator {
    using value_type = T;
    using difference_type = ptrdiff_t;

    Item& operator*() const { return (*list)[index]; }
    Iterator& operator++() {
      list->PrefetchAfter(++index);
      return *this;
    }
    Iterator operator++(int) { return {list, index++}; }
    bool operator==(const Iterator&) const = default;

    List* list = nullptr;
    size_t index = 0;
  };

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  const T& operator[](size_t index) const {
    const auto [block, offset] = PlaceOf(index);
    return blocks_[block][offset];
  }
  T& operator[](size_t index) { return const_cast<T&>(std::as_const(*this)[index]); }
  const T& front() const { return (*this)[0]; }
  T& front() { return (*this)[0]; }
  T& back() { return blocks_.back().back(); }

  Iterator<const StableVector, const T> begin() const { return {this, 0}; }
  Iterator<const StableVector, const T> end() const { return {this, size_}; }
  Iterator<StableVector, T> begin() { return {this, 0}; }
  Iterator<StableVector, T> end() { return {this, size_}; }

  // For a walk that has come to `index`, and that goes on upwards, downwards or either way.
  void PrefetchAfter(size_t index) const { PrefetchAt(index + kLead, index + 2 * kLead); }
  void PrefetchBefore(size_t index) const { PrefetchAt(index - kLead, index - 2 * kLead); }
  void PrefetchAround(size_t index) const {
    PrefetchAfter(index);
    PrefetchBefore(index);
  }

  void push_back(T item) { emplace_back(std::move(item)); }
  template <typename... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (PlaceOf(size_).first == blocks_.size()) {
      blocks_.emplace_back().reserve(std::min(size_ + kFirstBlock, kLargestBlock));
    }
    ++size_;
    return blocks_.back().emplace_back(std::forward<Arguments>(arguments)...);
  }

  void Truncate(size_t size) {
    while (size_ > size) {
      blocks_.back().pop_back();
      if (blocks_.back().empty()) blocks_.pop_back();
      --size_;
    }
  }

 private:
  static constexpr size_t kFirstBlock = 8;
  static constexpr size_t kLargestBlock = 1024;
  static constexpr size_t kLead = 24;

  // The nearer item was itself prefetched some steps ago, so its pointers are at hand.
  void PrefetchAt(size_t nearer, size_t further) const {
    if (size_ < kLargestBlock || further >= size_) return;
    Prefetch(&(*this)[further]);
    if constexpr (requires(const T& item) { item.PrefetchParts(); }) {
      if (nearer < size_) (*this)[nearer].PrefetchParts();
    }
  }

  // Counted from kFirstBlock, each block that is not yet of the largest size starts at its size.
  static std::pair<size_t, size_t> PlaceOf(size_t index) {
    constexpr size_t kSmallBlocks = std::countr_zero(kLargestBlock / kFirstBlock);
    const size_t shifted = index + kFirstBlock;
    if (shifted >= kLargestBlock) {
      return {kSmallBlocks + shifted / kLargestBlock - 1, shifted % kLargestBlock};
    }
    const size_t start = std::bit_floor(shifted);
    return {std::countr_zero(start / kFirstBlock), shifted - start};
  }

  std::vector<std::vector<T>> blocks_;
  size_t size_ = 0;
};

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_STABLE_VECTOR_H_
