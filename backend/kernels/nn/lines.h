// A tensor seen along one axis, and folds of contiguous elements in loops that vectorize.

#ifndef HYPHA_BACKEND_KERNELS_NN_LINES_H_
#define HYPHA_BACKEND_KERNELS_NN_LINES_H_

#include <array>
#include <cstdint>
#include <functional>

#include "backend/kernels/simd/levels.h"
#include "backend/runtime/value.h"

namespace hypha::backend {

// The elements before, along and after one axis.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// `axis` counts from the end when negative.
inline Lines LinesAlong(const Value& tensor, int64_t axis) {
  if (axis < 0) axis += tensor.rank();
  Lines lines;
  for (int i = 0; i < tensor.rank(); ++i) {
    (i < axis ? lines.outer : i == axis ? lines.length : lines.inner) *= tensor.size(i);
  }
  return lines;
}

// Combines term(0) to term(count - 1) in an order that depends only on `count`.
template <typename T, typename Combine, typename Term>
T Fold(int64_t count, T identity, const Combine& combine, const Term& term) {
  constexpr int kPartials = 16;
  T total = identity;
  int64_t done = 0;
  if (count >= kPartials) {
    std::array<T, kPartials> partials;
    partials.fill(identity);
    for (; done + kPartials <= count; done += kPartials) {
      // Left as a loop, which vectorizes better than its sixteen copies.
#pragma GCC unroll 1
      for (int i = 0; i < kPartials; ++i) partials[i] = combine(partials[i], term(done + i));
    }
    for (const T partial : partials) total = combine(total, partial);
  }
  for (; done < count; ++done) total = combine(total, term(done));
  return total;
}

template <typename T>
double Sum(const T* x, int64_t count) {
  return RunAtBestLevel(
      [=] { return Fold(count, 0.0, std::plus<>(), [x](int64_t i) { return x[i]; }); });
}

template <typename T>
double SumOfSquaresAbout(double center, const T* x, int64_t count) {
  const auto square = [=](int64_t i) { return (x[i] - center) * (x[i] - center); };
  return RunAtBestLevel([=] { return Fold(count, 0.0, std::plus<>(), square); });
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_LINES_H_
