// Kernels that factor square matrices. They compute in f64, whatever the dtype.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/batch.h"
#include "backend/kernels/linalg/elimination.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/linalg/signatures.h"
#include "ops/math/scalar_math.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::kSolve;
using ops::kTriangularSolve;

constexpr char kSingular[] = "the matrix is singular";

// Room for the factors of one matrix.
struct Workspace {
  Matrix<double> factors;
  std::span<int64_t> pivots;
};

// Runs `work` on each position of the batch. When it gives false, the call fails with `failure`.
absl::Status ForEachMatrix(KernelCall& call, int64_t count, const char* failure,
                           absl::FunctionRef<bool(int64_t position, const Workspace&)> work) {
  if (count == 0) return absl::OkStatus();
  const int64_t size = call[0].sizes().back();
  const int64_t cycles = ProductCycles(size, size, size * 8);
  const int64_t tasks =
      std::min({count, int64_t{call.thread_count()},
                TaskCount(call, static_cast<double>(count) * static_cast<double>(cycles))});
  HYPHA_ASSIGN_OR_RETURN(double* const factors, call.Scratch<double>(tasks * size * size));
  HYPHA_ASSIGN_OR_RETURN(int64_t* const pivots, call.Scratch<int64_t>(tasks * size));
  std::atomic<bool> has_failed = false;
  call.RunTasks(tasks, [&](int64_t task, int) {
    const Workspace workspace = {{factors + task * size * size, size, size},
                                 {pivots + task * size, static_cast<size_t>(size)}};
    const ops::Interval share = Piece(task, CeilDiv(count, tasks), count);
    InterruptPoller poller(call);
    for (int64_t position = share.begin; position < share.end && !poller.ShouldStop(cycles);
         ++position) {
      if (!work(position, workspace)) has_failed = true;
    }
  });
  return has_failed ? absl::InvalidArgumentError(failure) : absl::OkStatus();
}

// The same for a result that is a stack of matrices, which is not empty.
absl::Status ForEachResult(
    KernelCall& call, const char* failure,
    absl::FunctionRef<bool(int64_t position, const Workspace&, Matrix<double> result)> work) {
  const std::span<const int64_t> sizes = call.result().sizes().last(2);
  double* const output = call.output<double>();
  return ForEachMatrix(call, call.result().element_count() / (sizes[0] * sizes[1]), failure,
                       [&](int64_t position, const Workspace& workspace) {
                         return work(position, workspace,
                                     {output + position * sizes[0] * sizes[1], sizes[0], sizes[1]});
                       });
}

Matrix<const double> Operand(const KernelCall& call, int index, int64_t position) {
  return MatrixOf<double>(call[index], call.result().sizes().first(call.result().rank() - 2),
                          position);
}

void Copy(Matrix<const double> from, Matrix<double> to) {
  for (int64_t row = 0; row < to.rows; ++row) {
    for (int64_t column = 0; column < to.columns; ++column)
      *to.At(row, column) = *from.At(row, column);
  }
}

bool HasZeroOnDiagonal(Matrix<const double> a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    if (*a.At(i, i) == 0) return true;
  }
  return false;
}

// Replaces `b` with the solution. Gives false if `a` is singular.
bool SolveInPlace(const KernelCall& call, Matrix<const double> a, const Workspace& workspace,
                  Matrix<double> b) {
  Copy(a, workspace.factors);
  FactorLu(call, workspace.factors, workspace.pivots);
  const Matrix<const double> factors = workspace.factors.ReadOnly();
  if (HasZeroOnDiagonal(factors)) return false;
  for (int64_t row = 0; row < b.rows; ++row) {
    const int64_t pivot = workspace.pivots[row];
    if (pivot != row) std::swap_ranges(b.At(row), b.At(row, b.columns), b.At(pivot));
  }
  Substitute(call, factors, Triangle::kLowerWithUnitDiagonal, b);
  Substitute(call, factors, Triangle::kUpper, b);
  return true;
}

absl::Status Solve(KernelCall& call) {
  return ForEachResult(
      call, kSingular, [&](int64_t position, const Workspace& workspace, Matrix<double> x) {
        Copy(Operand(call, kSolve.b, position), x);
        return SolveInPlace(
            call, Operand(call, kSolve.a, position).Transposed(call[kSolve.transpose].AsBool()),
            workspace, x);
      });
}

absl::Status Inverse(KernelCall& call) {
  return ForEachResult(call, kSingular,
                       [&](int64_t position, const Workspace& workspace, Matrix<double> x) {
                         std::fill_n(x.data, x.rows * x.columns, 0);
                         for (int64_t i = 0; i < x.rows; ++i) *x.At(i, i) = 1;
                         return SolveInPlace(call, Operand(call, 0, position), workspace, x);
                       });
}

absl::Status TriangularSolve(KernelCall& call) {
  const bool transpose = call[kTriangularSolve.transpose].AsBool();
  const Triangle triangle =
      call[kTriangularSolve.lower].AsBool() != transpose ? Triangle::kLower : Triangle::kUpper;
  return ForEachResult(call, kSingular, [&](int64_t position, const Workspace&, Matrix<double> x) {
    const Matrix<const double> a = Operand(call, kTriangularSolve.a, position);
    if (HasZeroOnDiagonal(a)) return false;
    Copy(Operand(call, kTriangularSolve.b, position), x);
    Substitute(call, a.Transposed(transpose), triangle, x);
    return true;
  });
}

absl::Status Cholesky(KernelCall& call) {
  return ForEachResult(call, "the matrix is not positive definite",
                       [&](int64_t position, const Workspace& workspace, Matrix<double> lower) {
                         const Matrix<const double> a = Operand(call, 0, position);
                         const Matrix<double> upper = workspace.factors;
                         for (int64_t i = 0; i < a.rows; ++i) {
                           for (int64_t j = 0; j < a.rows; ++j)
                             *upper.At(i, j) = *a.At(i, j) / 2 + *a.At(j, i) / 2;
                         }
                         if (!FactorCholesky(call, upper)) return false;
                         for (int64_t i = 0; i < a.rows; ++i) {
                           for (int64_t j = 0; j < a.rows; ++j)
                             *lower.At(i, j) = j <= i ? *upper.At(j, i) : 0;
                         }
                         return true;
                       });
}

absl::Status LogDet(KernelCall& call) {
  const Value& first = call.result().items()[0];
  double* const signs = call.output<double>(0);
  double* const logarithms = call.output<double>(1);
  return ForEachMatrix(
      call, first.element_count(), "", [&](int64_t position, const Workspace& workspace) {
        Copy(MatrixOf<double>(call[0], first.sizes(), position), workspace.factors);
        FactorLu(call, workspace.factors, workspace.pivots);
        signs[position] = 1;
        logarithms[position] = 0;
        for (int64_t i = 0; i < workspace.factors.rows; ++i) {
          const double pivot = *workspace.factors.At(i, i);
          signs[position] *= ops::scalar::Sign(workspace.pivots[i] == i ? pivot : -pivot);
          logarithms[position] += std::log(std::fabs(pivot));
        }
        return true;
      });
}

void AddInF64(KernelRegistry& kernels, const char* name, uint32_t operands, TypedKernel run) {
  kernels.Add({.name = name, .run = WithComputeDType(operands, {.f64 = run}), .data = operands});
}

}  // namespace

void AddFactorizations(KernelRegistry& kernels) {
  AddInF64(kernels, "Cholesky", Arguments(0), Cholesky);
  AddInF64(kernels, "Solve", Arguments(kSolve.a, kSolve.b), Solve);
  AddInF64(kernels, "TriangularSolve", Arguments(kTriangularSolve.a, kTriangularSolve.b),
           TriangularSolve);
  AddInF64(kernels, "Inverse", Arguments(0), Inverse);
  AddInF64(kernels, "LogDet", Arguments(0), LogDet);
}

}  // namespace hypha::backend
