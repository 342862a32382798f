// Copies elements from one walk over a tensor to another. Every kernel that only moves elements in
// a regular pattern is such a copy, and so depends on their width alone.

#ifndef HYPHA_BACKEND_KERNELS_SHAPE_STRIDED_COPY_H_
#define HYPHA_BACKEND_KERNELS_SHAPE_STRIDED_COPY_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ops/definition/views.h"

namespace hypha::backend {

// Walks a view without dividing at each step. No axis of the view may be empty.
class ViewCursor {
 public:
  ViewCursor(const ops::View& view, int64_t step) : view_(view), position_(view.first) {
    for (size_t axis = view.sizes.size(); axis-- > 0;) {
      places_[axis] = step == 0 ? 0 : step % view.sizes[axis];
      position_ += places_[axis] * view.strides[axis];
      if (step != 0) step /= view.sizes[axis];
    }
  }

  int64_t position() const { return position_; }

  // After the last step comes the first again.
  void Advance() {
    for (size_t axis = view_.sizes.size(); axis-- > 0;) {
      position_ += view_.strides[axis];
      if (++places_[axis] < view_.sizes[axis]) return;
      position_ -= view_.sizes[axis] * view_.strides[axis];
      places_[axis] = 0;
    }
  }

 private:
  const ops::View& view_;
  int64_t position_;
  // The view of a Tile has two axes for each axis of its result.
  std::array<int64_t, 2 * ir::kMaxRank> places_;
};

class StridedCopy {
 public:
  // The views have the same sizes.
  StridedCopy(const ops::View& to, const ops::View& from, ir::DType dtype);

  void Run(const KernelCall& call, std::byte* to, const std::byte* from) const;

  struct Axis {
    int64_t size = 1;
    int64_t to_stride = 0;
    int64_t from_stride = 0;
  };

 private:
  // The copy is a walk over planes of `rows_` by `columns_`.
  ops::View planes_to_;
  ops::View planes_from_;
  int64_t plane_count_ = 0;
  Axis rows_;
  Axis columns_;
  int64_t width_;
  void (*copy_plane_)(std::byte* to, const std::byte* from, Axis rows, Axis columns) = nullptr;
};

// Sets every element of the call's result to `element`, which has its dtype.
void FillResult(const KernelCall& call, const Value& element);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SHAPE_STRIDED_COPY_H_
