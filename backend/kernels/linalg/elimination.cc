#include "backend/kernels/linalg/elimination.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>

#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {
namespace {

constexpr int64_t kPanel = 32;

template <typename T>
Matrix<T> Block(const Matrix<T>& a, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  return a.Rows(row, rows).Columns(column, columns);
}

void SubtractMultiple(double multiple, const double* from, int64_t count, double* to) {
  for (int64_t i = 0; i < count; ++i) to[i] -= multiple * from[i];
}

void Divide(double* row, int64_t count, double divisor) {
  for (int64_t i = 0; i < count; ++i) row[i] /= divisor;
}

// Gives false when the run is interrupted.
bool SubtractProduct(const KernelCall& call, Matrix<const double> left, Matrix<const double> right,
                     Matrix<double> result) {
  if (result.rows == 0 || result.columns == 0) return true;
  MultiplyInterruptibly<double>(call, {left, right, result, -1.0});
  return !call.IsInterrupted();
}

void SubstituteInPanel(Matrix<const double> a, Triangle triangle, Matrix<double> b) {
  const auto row_at = [&](int64_t step) {
    return triangle == Triangle::kUpper ? a.rows - 1 - step : step;
  };
  for (int64_t step = 0; step < a.rows; ++step) {
    const int64_t row = row_at(step);
    for (int64_t done = 0; done < step; ++done) {
      SubtractMultiple(*a.At(row, row_at(done)), b.At(row_at(done)), b.columns, b.At(row));
    }
    if (triangle != Triangle::kLowerWithUnitDiagonal) Divide(b.At(row), b.columns, *a.At(row, row));
  }
}

// A NaN is chosen over any number, so that it spreads and is not taken for a zero.
int64_t PivotRow(Matrix<double> a, int64_t column) {
  int64_t best = column;
  for (int64_t row = column + 1; row < a.rows && !std::isnan(*a.At(best, column)); ++row) {
    if (!(std::fabs(*a.At(row, column)) <= std::fabs(*a.At(best, column)))) best = row;
  }
  return best;
}

}  // namespace

void Substitute(const KernelCall& call, Matrix<const double> a, Triangle triangle,
                Matrix<double> b) {
  const bool is_upper = triangle == Triangle::kUpper;
  for (int64_t done = 0; done < a.rows; done += kPanel) {
    const int64_t size = std::min(kPanel, a.rows - done);
    const int64_t rest = a.rows - done - size;
    const int64_t first = is_upper ? rest : done;
    SubstituteInPanel(Block(a, first, size, first, size), triangle, b.Rows(first, size));
    if (rest == 0) return;
    const int64_t next = is_upper ? 0 : first + size;
    if (!SubtractProduct(call, Block(a, next, rest, first, size), b.Rows(first, size).ReadOnly(),
                         b.Rows(next, rest)))
      return;
  }
}

void FactorLu(const KernelCall& call, Matrix<double> a, std::span<int64_t> pivots) {
  std::iota(pivots.begin(), pivots.end(), 0);
  for (int64_t first = 0; first < a.rows; first += kPanel) {
    const int64_t end = std::min(first + kPanel, a.rows);
    for (int64_t k = first; k < end; ++k) {
      pivots[k] = PivotRow(a, k);
      if (pivots[k] != k) std::swap_ranges(a.At(k), a.At(k, a.columns), a.At(pivots[k]));
      for (int64_t row = k + 1; row < a.rows && *a.At(k, k) != 0; ++row) {
        *a.At(row, k) /= *a.At(k, k);
        SubtractMultiple(*a.At(row, k), a.At(k, k + 1), end - k - 1, a.At(row, k + 1));
      }
    }
    const int64_t size = end - first;
    const int64_t rest = a.rows - end;
    if (rest == 0) return;
    const Matrix<double> right = Block(a, first, size, end, rest);
    SubstituteInPanel(Block(a, first, size, first, size).ReadOnly(),
                      Triangle::kLowerWithUnitDiagonal, right);
    if (!SubtractProduct(call, Block(a, end, rest, first, size).ReadOnly(), right.ReadOnly(),
                         Block(a, end, rest, end, rest)))
      return;
  }
}

bool FactorCholesky(const KernelCall& call, Matrix<double> a) {
  for (int64_t first = 0; first < a.rows; first += kPanel) {
    const int64_t end = std::min(first + kPanel, a.rows);
    for (int64_t k = first; k < end; ++k) {
      if (*a.At(k, k) <= 0) return false;
      *a.At(k, k) = std::sqrt(*a.At(k, k));
      Divide(a.At(k, k + 1), a.columns - k - 1, *a.At(k, k));
      for (int64_t row = k + 1; row < end; ++row) {
        SubtractMultiple(*a.At(k, row), a.At(k, row), a.columns - row, a.At(row, row));
      }
    }
    const int64_t rest = a.rows - end;
    if (rest == 0) break;
    const Matrix<const double> right = Block(a, first, end - first, end, rest).ReadOnly();
    if (!SubtractProduct(call, right.Transposed(), right, Block(a, end, rest, end, rest))) break;
  }
  return true;
}

}  // namespace hypha::backend
