#include "backend/kernels/shape/strided_copy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ops/definition/views.h"

namespace hypha::backend {
namespace {

using Axis = StridedCopy::Axis;

// Rows in one task. When transposing, they take whole cache lines from the source.
constexpr int64_t kBandRows = 64;
// Below this many bytes, a call of memcpy costs more than a loop.
constexpr int64_t kShortRow = 32;
// The side of the square that is transposed in registers.
constexpr int64_t kTile = 4;

template <typename T>
void CopyElements(T* __restrict to, const T* __restrict from, Axis rows, Axis columns) {
  // Starting a loop over a few elements costs more than copying them.
  if (columns.size < kTile && rows.size > columns.size) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t column = 0; column < columns.size; ++column) {
      to[row * rows.to_stride + column * columns.to_stride] =
          from[row * rows.from_stride + column * columns.from_stride];
    }
  }
}

template <typename T>
void TransposeTile(T* to, int64_t to_stride, const T* from, int64_t from_stride) {
  using Line [[gnu::vector_size(kTile * sizeof(T))]] = T;
  Line lines[kTile];
  for (int i = 0; i < kTile; ++i) std::memcpy(&lines[i], from + i * from_stride, sizeof(Line));
  // Interleaving the two halves twice transposes four lines.
  for (int round = 0; round < 2; ++round) {
    const Line mixed[kTile] = {__builtin_shufflevector(lines[0], lines[2], 0, 4, 1, 5),
                               __builtin_shufflevector(lines[0], lines[2], 2, 6, 3, 7),
                               __builtin_shufflevector(lines[1], lines[3], 0, 4, 1, 5),
                               __builtin_shufflevector(lines[1], lines[3], 2, 6, 3, 7)};
    for (int i = 0; i < kTile; ++i) lines[i] = mixed[i];
  }
  for (int i = 0; i < kTile; ++i) std::memcpy(to + i * to_stride, &lines[i], sizeof(Line));
}

// The source is contiguous along rows, and the destination along columns.
template <typename T>
void TransposePlane(T* to, const T* from, Axis rows, Axis columns) {
  constexpr int64_t kBlockColumns = 16;
  const int64_t tiled_rows = rows.size / kTile * kTile;
  const int64_t tiled_columns = columns.size / kTile * kTile;
  for (int64_t block = 0; block < tiled_columns; block += kBlockColumns) {
    const int64_t block_end = std::min(block + kBlockColumns, tiled_columns);
    for (int64_t row = 0; row < tiled_rows; row += kTile) {
      for (int64_t column = block; column < block_end; column += kTile) {
        TransposeTile(to + row * rows.to_stride + column, rows.to_stride,
                      from + column * columns.from_stride + row, columns.from_stride);
      }
    }
  }
  const auto copy_edge = [&](int64_t row, int64_t row_count, int64_t column) {
    if (row_count == 0 || column == columns.size) return;
    CopyElements(to + row * rows.to_stride + column, from + column * columns.from_stride + row,
                 {row_count, rows.to_stride, 1}, {columns.size - column, 1, columns.from_stride});
  };
  copy_edge(0, tiled_rows, tiled_columns);
  copy_edge(tiled_rows, rows.size - tiled_rows, 0);
}

template <typename T>
void CopyPlane(std::byte* to_bytes, const std::byte* from_bytes, Axis rows, Axis columns) {
  T* const to = reinterpret_cast<T*>(to_bytes);
  const T* const from = reinterpret_cast<const T*>(from_bytes);
  const int64_t row_bytes = columns.size * int64_t{sizeof(T)};
  const bool writes_runs = columns.to_stride == 1 && row_bytes >= kShortRow;
  if (writes_runs && columns.from_stride == 1) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride, row_bytes);
    }
  } else if (writes_runs && columns.from_stride == 0) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::fill_n(to + row * rows.to_stride, columns.size, T{from[row * rows.from_stride]});
    }
  } else if (columns.to_stride == 1 && rows.from_stride == 1 && columns.size >= kTile) {
    TransposePlane(to, from, rows, columns);
  } else {
    CopyElements(to, from, rows, columns);
  }
}

// Returns the axes of a copy. Those of size 1 are dropped, and neighbours are merged where both
// views are contiguous across them.
std::vector<Axis> MergedAxes(const ops::View& to, const ops::View& from) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < to.sizes.size(); ++i) {
    Axis axis{to.sizes[i], to.strides[i], from.strides[i]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().to_stride == axis.size * axis.to_stride &&
        axes.back().from_stride == axis.size * axis.from_stride) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace

StridedCopy::StridedCopy(const ops::View& to, const ops::View& from, ir::DType dtype)
    : planes_to_{.first = to.first},
      planes_from_{.first = from.first},
      width_(ir::ByteSize(dtype)) {
  if (std::ranges::count(to.sizes, 0) > 0) return;
  std::vector<Axis> axes = MergedAxes(to, from);
  if (!axes.empty()) {
    columns_ = axes.back();
    axes.pop_back();
  }
  if (!axes.empty()) {
    // Prefer as rows the axis along which the source is contiguous.
    auto rows = std::ranges::find(axes, 1, &Axis::from_stride);
    if (rows == axes.end() || columns_.from_stride == 0) rows = axes.end() - 1;
    rows_ = *rows;
    axes.erase(rows);
  }
  plane_count_ = 1;
  for (const Axis& axis : axes) {
    plane_count_ *= axis.size;
    planes_to_.sizes.push_back(axis.size);
    planes_to_.strides.push_back(axis.to_stride);
    planes_from_.strides.push_back(axis.from_stride);
  }
  planes_from_.sizes = planes_to_.sizes;
  copy_plane_ = DispatchWidth(dtype, []<typename T>() { return &CopyPlane<T>; });
}

void StridedCopy::Run(const KernelCall& call, std::byte* to, const std::byte* from) const {
  if (plane_count_ == 0) return;
  const int64_t bands = (rows_.size + kBandRows - 1) / kBandRows;
  const double cost = static_cast<double>(std::min(rows_.size, kBandRows) * columns_.size) / 2;
  call.ParallelFor(plane_count_ * bands, cost, [&](int64_t begin, int64_t end) {
    ViewCursor plane_to(planes_to_, begin / bands);
    ViewCursor plane_from(planes_from_, begin / bands);
    int64_t row = begin % bands * kBandRows;
    for (int64_t task = begin; task < end; ++task) {
      Axis band = rows_;
      band.size = std::min(kBandRows, rows_.size - row);
      copy_plane_(to + (plane_to.position() + row * band.to_stride) * width_,
                  from + (plane_from.position() + row * band.from_stride) * width_, band, columns_);
      row += kBandRows;
      if (row < rows_.size) continue;
      row = 0;
      plane_to.Advance();
      plane_from.Advance();
    }
  });
}

void FillResult(const KernelCall& call, const Value& element) {
  DispatchWidth(element.dtype(), [&]<typename T>() {
    T bits;
    std::memcpy(&bits, element.data(), sizeof bits);
    T* const output = call.output<T>();
    call.ParallelFor(call.result().element_count(), 0.25, [&](int64_t begin, int64_t end) {
      std::fill(output + begin, output + end, T{bits});
    });
  });
}

}  // namespace hypha::backend
