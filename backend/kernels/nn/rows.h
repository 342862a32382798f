// Loops over the rows of images. These are so short that a loop's scalar ending, or a call of
// memcpy, would cost the most, and compilers do not vectorize a read of every second element.

#ifndef HYPHA_BACKEND_KERNELS_NN_ROWS_H_
#define HYPHA_BACKEND_KERNELS_NN_ROWS_H_

#include <cstdint>
#include <cstring>
#include <utility>

namespace hypha::backend {

// kCount elements of a row, in the compiler's own vector.
template <typename T, int kCount>
struct Chunk {
  typedef T Vector __attribute__((vector_size(kCount * sizeof(T))));  // NOLINT(modernize-use-using)

  // Reads nothing beyond the last element that it takes.
  template <int kStep>
  static Vector Load(const T* from) {
    static_assert(kStep == 1 || kStep == 2);
    Vector front;
    std::memcpy(&front, from, sizeof front);
    if constexpr (kStep == 1) {
      return front;
    } else {
      const Vector back = Load<1>(from + kCount - 1);
      return [&]<int... kI>(std::integer_sequence<int, kI...>) {
        return __builtin_shufflevector(front, back, (2 * kI < kCount ? 2 * kI : 2 * kI + 1)...);
      }(std::make_integer_sequence<int, kCount>());
    }
  }
};

#if defined(__AVX__) || defined(HYPHA_HAS_VECTOR_LEVELS)
inline constexpr int kChunkBytes = 32;
#else
inline constexpr int kChunkBytes = 16;
#endif

// Fills a row with `compute(Chunk<T, N>(), first)`, a vector of the elements from `first` on. The
// last chunk overlaps the one before.
template <typename T, int kCount = kChunkBytes / sizeof(T), typename Compute>
[[gnu::always_inline]] inline void FillRow(T* to, int64_t count, const Compute& compute) {
  if (count >= kCount) {
    const auto fill = [&](int64_t first) __attribute__((always_inline)) {
      const auto chunk = compute(Chunk<T, kCount>(), first);
      std::memcpy(to + first, &chunk, sizeof chunk);
    };
    for (int64_t first = 0; first < count - kCount; first += kCount) fill(first);
    fill(count - kCount);
  } else if constexpr (kCount > 1) {
    FillRow<T, kCount / 2>(to, count, compute);
  }
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_ROWS_H_
