// Sums and other folds of a line of contiguous elements, in loops that vectorize.

#ifndef HYPHA_BACKEND_KERNELS_NN_LINES_H_
#define HYPHA_BACKEND_KERNELS_NN_LINES_H_

#include <array>
#include <cstdint>
#include <functional>

#include "backend/kernels/simd/levels.h"

namespace hypha::backend {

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
