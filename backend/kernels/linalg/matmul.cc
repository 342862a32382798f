// MatMul and BatchMatMul.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/batch.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ops/linalg/signatures.h"

namespace hypha::backend {
namespace {

using ops::kMatMul;
using ops::kPackedMatMul;

template <typename T>
class Products {
 public:
  explicit Products(const KernelCall& call)
      : call_(call),
        batch_(call.result().sizes().first(call.result().rank() - 2)),
        transpose_left_(call[kMatMul.transpose_a].AsBool()),
        transpose_right_(call[kMatMul.transpose_b].AsBool()) {
    for (const int64_t size : batch_) count_ *= size;
    // A stack of matrices times one matrix is one tall product.
    if (call[kMatMul.y].rank() == 2 && !transpose_left_) std::swap(count_, stacked_);
  }

  int64_t count() const { return count_; }

  Product<T> operator()(int64_t position) const {
    Product<T> product{
        MatrixOf<T>(call_[kMatMul.x], batch_, position).Transposed(transpose_left_),
        MatrixOf<T>(call_[kMatMul.y], batch_, position).Transposed(transpose_right_)};
    product.left.rows *= stacked_;
    const int64_t rows = product.left.rows;
    const int64_t columns = product.right.columns;
    product.result = {call_.output<T>() + position * rows * columns, rows, columns};
    if (call_.accumulation()) product.accumulation = static_cast<T>(*call_.accumulation());
    if (call_.size() > kPackedMatMul.packed && call_[kPackedMatMul.packed].element_count() > 0) {
      product.packed.data = call_[kPackedMatMul.packed].template data<T>();
    }
    return product;
  }

 private:
  const KernelCall& call_;
  std::span<const int64_t> batch_;
  bool transpose_left_;
  bool transpose_right_;
  int64_t count_ = 1;
  int64_t stacked_ = 1;
};

template <typename T>
absl::Status MultiplyFloats(KernelCall& call) {
  const Products<T> products(call);
  MultiplyAll<T>(call, products.count(), products);
  return absl::OkStatus();
}

// Integers are multiplied as unsigned numbers, so that overflow wraps around.
absl::Status MultiplyIntegers(KernelCall& call) {
  const Products<uint64_t> products(call);
  const Product<uint64_t> first = products(0);
  const int64_t rows = first.result.rows;
  const auto cost = static_cast<double>(50 + (1 + first.right.rows) * first.right.columns);
  call.ParallelFor(products.count() * rows, cost, [&](int64_t begin, int64_t end) {
    InterruptPoller poller(call);
    for (int64_t row = begin; row < end; ++row) {
      const Product<uint64_t> product = products(row / rows);
      const Matrix<const uint64_t> right = product.right;
      uint64_t* sums = product.result.At(row % rows);
      std::fill_n(sums, right.columns, 0);
      for (int64_t k = 0; k < right.rows && !poller.ShouldStop(right.columns); ++k) {
        const uint64_t factor = *product.left.At(row % rows, k);
        for (int64_t i = 0; i < right.columns; ++i) sums[i] += factor * *right.At(k, i);
      }
    }
  });
  return absl::OkStatus();
}

absl::Status PackColumns(KernelCall& call) {
  constexpr int64_t kWidth = Panels<float>::kWidth;
  const Matrix<const float> matrix = MatrixOf<float>(call[0], {}, 0).Transposed(call[1].AsBool());
  const int64_t count = matrix.rows * RoundUp(matrix.columns, kWidth);
  HYPHA_ASSIGN_OR_RETURN(call.result(), call.heap().Tensor(ir::DType::kF32, {&count, 1}));
  float* to = call.output<float>();
  for (int64_t first = 0; first < matrix.columns; first += kWidth) {
    const int64_t width = std::min(kWidth, matrix.columns - first);
    for (int64_t row = 0; row < matrix.rows; ++row, to += kWidth) {
      for (int64_t i = 0; i < width; ++i) to[i] = *matrix.At(row, first + i);
      std::fill(to + width, to + kWidth, 0.0F);
    }
  }
  return absl::OkStatus();
}

// For matrices this small, a tile of the general product would be mostly empty, and choosing one
// takes longer than these loops.
template <typename T>
SmallKernel PlanSmallProduct(const KernelCall& planned) {
  constexpr int64_t kMostMultiplications = 128;
  const auto operand = [&](int index, int flag) {
    return Matrix<const T>{nullptr, planned[index].size(0), planned[index].size(1)}.Transposed(
        planned[flag].AsBool());
  };
  const Matrix<const T> left = operand(kMatMul.x, kMatMul.transpose_a);
  const Matrix<const T> right = operand(kMatMul.y, kMatMul.transpose_b);
  if (left.rows * left.columns * right.columns > kMostMultiplications) return {};
  const std::optional<T> multiple = planned.accumulation();
  return {[=](const Value* const* arguments, std::byte* output) {
    T* result = reinterpret_cast<T*>(output);
    const T* x = arguments[kMatMul.x]->data<T>();
    for (int64_t row = 0; row < left.rows; ++row, x += left.row_stride) {
      const T* y = arguments[kMatMul.y]->data<T>();
      for (int64_t column = 0; column < right.columns;
           ++column, ++result, y += right.column_stride) {
        T sum = 0;
        for (int64_t k = 0; k < left.columns; ++k)
          sum += x[k * left.column_stride] * y[k * right.row_stride];
        *result = multiple ? *result + *multiple * sum : sum;
      }
    }
    return true;
  }};
}

SmallKernel PlanSmall(const KernelCall& planned) {
  for (const int index : {kMatMul.x, kMatMul.y}) {
    const int64_t count = planned[index].element_count();
    if (planned[index].rank() != 2 || count == 0 || count > kSmallCount) return {};
  }
  const ir::DType dtype = planned[kMatMul.x].dtype();
  return dtype == ir::DType::kF64   ? PlanSmallProduct<double>(planned)
         : dtype == ir::DType::kF32 ? PlanSmallProduct<float>(planned)
                                    : SmallKernel();
}

}  // namespace

void AddMatMul(KernelRegistry& kernels) {
  kernels.Add({.name = ops::kPackColumnsName,
               .run = PackColumns,
               .data = Arguments(0),
               .makes_result = true});
  for (const char* name : {"MatMul", "BatchMatMul", ops::kPackedMatMulName}) {
    kernels.Add({
        .name = name,
        .run = WithComputeDType(Arguments(kMatMul.x, kMatMul.y),
                                {MultiplyFloats<float>, MultiplyFloats<double>, MultiplyIntegers}),
        .data = Arguments(kMatMul.x, kMatMul.y, kPackedMatMul.packed),
        .accumulates = true,
        .takes_epilogue = true,
        .plan_small = PlanSmall,
    });
  }
}

}  // namespace hypha::backend
