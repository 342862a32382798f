// Matrices that carry their derivatives along some directions, so that code which computes a
// function on them computes those derivatives too.
//
// With k directions a jet has 2^k parts. A part's number is a set of directions, one to a bit, and
// the part is the derivative along all of them. With no direction, a jet is a plain matrix.

#ifndef HYPHA_BACKEND_KERNELS_NN_JET_H_
#define HYPHA_BACKEND_KERNELS_NN_JET_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

template <typename T>
struct Jet {
  Matrix<T> first;
  int parts = 1;
  int64_t spacing = 0;  // From one part to the next.

  Matrix<T> operator[](int part) const {
    Matrix<T> matrix = first;
    matrix.data += part * spacing;
    return matrix;
  }
  Jet Rows(int64_t start, int64_t count) const {
    return {first.Rows(start, count), parts, spacing};
  }
  Jet Columns(int64_t start, int64_t count) const {
    return {first.Columns(start, count), parts, spacing};
  }
  Jet Transposed() const { return {first.Transposed(), parts, spacing}; }
  // A matrix within a jet whose parts are contiguous.
  Jet Block(int64_t start, int64_t rows, int64_t columns) const {
    return {{first.data + start, rows, columns}, parts, spacing};
  }
  // The parts from `start` on, as a jet along fewer directions.
  Jet Parts(int start, int count) const { return {(*this)[start], count, spacing}; }
};

// Whether an operation replaces its result or adds to it.
enum class Write : uint8_t { kReplace, kAdd };

// The product rule: calls `term(part, left_part, right_part, write)` for each term of each part.
// A part is first written with the last use of the same part of the left operand.
// Each term takes about `cycles`.
template <typename Term>
void ForEachProductTerm(InterruptPoller& poller, int64_t cycles, int parts, Write write,
                        const Term& term) {
  for (int part = parts - 1; part >= 0 && !poller.ShouldStop(cycles); --part) {
    term(part, part, 0, write);
    for (int left = part; left != 0 && !poller.ShouldStop(cycles);) {
      left = (left - 1) & part;
      term(part, left, part ^ left, Write::kAdd);
    }
  }
}

template <typename T>
void MultiplyMatrices(const KernelCall& call, InterruptPoller& poller, const Jet<T>& result,
                      Write write, const Jet<T>& left, const Jet<T>& right) {
  const int64_t cycles = ProductCycles(result.first.rows, result.first.columns, left.first.columns);
  ForEachProductTerm(poller, cycles, result.parts, write, [&](int part, int i, int j, Write mode) {
    const Product<T> product{left[i].ReadOnly(), right[j].ReadOnly(), result[part],
                             mode == Write::kAdd ? std::optional<T>(1) : std::nullopt};
    MultiplyAll<T>(call, 1, [&](int64_t) { return product; });
  });
}

// The rest work element by element, on row-major jets. `result` may be `left`.
template <typename T>
[[gnu::noinline]] void MultiplyElements(InterruptPoller& poller, const Jet<T>& result, Write write,
                                        const Jet<T>& left, const Jet<T>& right, T multiple = 1) {
  const int64_t cycles = result.first.rows * (10 + result.first.columns);
  ForEachProductTerm(poller, cycles, result.parts, write, [&](int part, int i, int j, Write mode) {
    for (int64_t row = 0; row < result.first.rows; ++row) {
      T* to = result[part].At(row);
      const T* a = left[i].At(row);
      const T* b = right[j].At(row);
      for (int64_t column = 0; column < result.first.columns; ++column) {
        to[column] = (mode == Write::kAdd ? to[column] : 0) + multiple * a[column] * b[column];
      }
    }
  });
}

// A jet of one row stands for as many as the other has: it is repeated, or takes their sum.
template <typename T>
[[gnu::noinline]] void Transfer(const Jet<T>& result, Write write, const Jet<T>& source) {
  const int64_t rows = result.first.rows == 1 ? source.first.rows : result.first.rows;
  for (int part = 0; part < result.parts; ++part) {
    for (int64_t row = 0; row < rows; ++row) {
      T* to = result[part].At(result.first.rows == 1 ? 0 : row);
      const T* from = source[part].At(source.first.rows == 1 ? 0 : row);
      for (int64_t column = 0; column < result.first.columns; ++column) {
        to[column] = (write == Write::kAdd ? to[column] : 0) + from[column];
      }
    }
  }
}

template <typename T>
void Fill(const Jet<T>& result, T constant) {
  for (int part = 0; part < result.parts; ++part) {
    for (int64_t row = 0; row < result.first.rows; ++row) {
      std::fill_n(result[part].At(row), result.first.columns, part == 0 ? constant : 0);
    }
  }
}

enum class Activation : uint8_t { kSigmoid, kTanh };

// The derivative of an activation where it gave `y`: y - y^2, or 1 - y^2.
template <typename T>
void Slope(InterruptPoller& poller, const Jet<T>& result, Activation activation, const Jet<T>& y) {
  activation == Activation::kSigmoid ? Transfer(result, Write::kReplace, y) : Fill(result, T{1});
  MultiplyElements(poller, result, Write::kAdd, y, y, T{-1});
}

// In place. `scratch` has the sizes of `x`.
template <typename T>
void Activate(InterruptPoller& poller, const Jet<T>& x, Activation activation,
              const Jet<T>& scratch) {
  const auto function =
      activation == Activation::kSigmoid ? Vectorized<T>().sigmoid : Vectorized<T>().tanh;
  for (int64_t row = 0; row < x.first.rows && !poller.ShouldStop(x.first.columns); ++row) {
    function(x.first.At(row), x.first.At(row), x.first.columns);
  }
  // The chain rule, one direction at a time: the parts with it follow from those without.
  for (int known = 1; known < x.parts; known *= 2) {
    const Jet<T> slope = scratch.Parts(0, known);
    Slope(poller, slope, activation, x.Parts(0, known));
    MultiplyElements(poller, x.Parts(known, known), Write::kReplace, x.Parts(known, known), slope);
  }
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_JET_H_
