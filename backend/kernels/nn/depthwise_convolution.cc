#include "backend/kernels/nn/depthwise_convolution.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/simd/images.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "ir/status_macros.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

// The padded pixels that a band reads: how many to aim for, and the most for a band of one row.
constexpr int64_t kBandPixels = 2048;
constexpr double kMostPixels = 8192;

}  // namespace

bool SuitsDepthwise(const Convolution& shape) {
  if (shape.inputs != 1 || shape.outputs != 1 || shape.groups < kChannelGroup / 2 ||
      !shape.is_planar() || shape.input_plane() == 0 || shape.taps() == 0) {
    return false;
  }
  const DepthwiseTask task = {shape.rows, shape.columns};
  const int64_t height = DepthwiseTask::Reach(shape.rows, shape.rows.output - 1);
  return static_cast<double>(task.pitch()) * static_cast<double>(height) <= kMostPixels;
}

absl::Status ConvolveDepthwise(KernelCall& call, const Convolution& shape, const float* images,
                               const float* filters) {
  DepthwiseTask widest = {shape.rows, shape.columns};
  const int64_t height =
      EvenPiece(shape.rows.output, CeilDiv(kBandPixels, widest.pitch() * shape.rows.stride));
  widest.band = {0, height};
  const int64_t scratch_size = widest.scratch_size();
  HYPHA_ASSIGN_OR_RETURN(float* const scratch,
                         call.Scratch<float>(call.thread_count() * scratch_size));

  // An item is a band of some channels of one image. Small planes share the clearing of the
  // padding.
  const int64_t channels = kChannelGroup * std::clamp<int64_t>(256 / shape.output_plane(), 1, 4);
  const int64_t groups = CeilDiv(shape.groups, channels);
  const int64_t bands = CeilDiv(shape.rows.output, height);
  const int64_t items = shape.images * groups * bands;
  const int64_t per_task = CeilDiv(items, TaskCount(call, 8 * shape.multiplications()));
  call.RunTasks(CeilDiv(items, per_task), [&](int64_t index, int worker) {
    Finisher finisher(call);
    const ops::Interval share = Piece(index, per_task, items);
    for (int64_t item = share.begin; item < share.end; ++item) {
      const ops::Interval group = Piece(item / bands % groups, channels, shape.groups);
      const int64_t plane = item / bands / groups * shape.groups + group.begin;
      const DepthwiseTask task = {shape.rows,
                                  shape.columns,
                                  Piece(item % bands, height, shape.rows.output),
                                  group.size(),
                                  images + plane * shape.input_plane(),
                                  filters + group.begin * shape.taps(),
                                  call.output<float>() + plane * shape.output_plane(),
                                  scratch + worker * scratch_size};
      RoutinesAt().convolve_depthwise(task);
      finisher.Add(Matrix<float>{task.outputs, group.size(), shape.output_plane()}.Columns(
          task.band.begin * shape.columns.output, task.band.size() * shape.columns.output));
    }
  });
  return absl::OkStatus();
}

}  // namespace hypha::backend
