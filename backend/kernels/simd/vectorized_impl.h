// The definitions of vectorized.h, for the files that instantiate it.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_IMPL_H_
#define HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_IMPL_H_

#include <cstdint>
#include <type_traits>

#include "Eigen/Core"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/packets.h"
#include "backend/kernels/simd/tile.h"
#include "backend/kernels/simd/tiled_product.h"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend {

template <typename T, int kOrder>
using EigenMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, kOrder>;

// Calls `use` with Eigen's view of `matrix`.
template <typename T, typename Use>
void WithEigenView(const Matrix<const T>& matrix, const Use& use) {
  const auto view = [&]<int kOrder>(int64_t stride) {
    use(Eigen::Map<const EigenMatrix<T, kOrder>, Eigen::Unaligned, Eigen::OuterStride<>>(
        matrix.data, matrix.rows, matrix.columns, stride));
  };
  matrix.column_stride == 1 ? view.template operator()<Eigen::RowMajor>(matrix.row_stride)
                            : view.template operator()<Eigen::ColMajor>(matrix.column_stride);
}

template <typename T>
void MultiplyByEigen(const Product<T>& product) {
  Eigen::Map<EigenMatrix<T, Eigen::RowMajor>, Eigen::Unaligned, Eigen::OuterStride<>> result(
      product.result.data, product.result.rows, product.result.columns, product.result.row_stride);
  if (!product.accumulation) result.setZero();
  WithEigenView(product.left, [&](const auto& left) {
    WithEigenView(product.right, [&](const auto& right) {
      // What `result.noalias() += multiple * left * right` comes to, without the code for tiny
      // products, which do not come here.
      using Method = Eigen::internal::generic_product_impl<std::remove_cvref_t<decltype(left)>,
                                                           std::remove_cvref_t<decltype(right)>>;
      Method::scaleAndAddTo(result, left, right, product.accumulation.value_or(1));
    });
  });
}

// The limits are where the two were measured to take the same time, with AVX2.
template <typename T>
bool SuitsTiles(const Product<T>& product) {
  const int64_t rows = product.result.rows;
  const int64_t columns = product.result.columns;
  const int64_t depth = product.left.columns;
  if (rows == 0 || columns == 0 || depth == 0) return false;
  if (rows == 1 || columns == 1) return false;
  return rows <= 32 || columns <= 32 || depth <= 64;
}

template <typename T>
void Vectorized<T>::Multiply(const Product<T>& product) {
  SuitsTiles(product) ? MultiplyByTiles(product) : MultiplyByEigen(product);
}

template <typename T>
void Vectorized<T>::MultiplyStrip(const Strip<T>& strip) {
  MultiplyTiles(strip);
}

template <typename T>
void Vectorized<T>::Exp(const T* from, T* to, int64_t count) {
  ApplyByPackets(to, count, [](const auto& x) { return x.exp(); }, from);
}

template <typename T>
void Vectorized<T>::Expm1(const T* from, T* to, int64_t count) {
  ApplyByPackets(to, count, [](const auto& x) { return x.expm1(); }, from);
}

template <typename T>
void Vectorized<T>::Tanh(const T* from, T* to, int64_t count) {
  ApplyByPackets(to, count, [](const auto& x) { return x.tanh(); }, from);
}

template <typename T>
void Vectorized<T>::Sigmoid(const T* from, T* to, int64_t count) {
  ApplyByPackets(to, count, [](const auto& x) { return x.logistic(); }, from);
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_IMPL_H_
