// Unfold, which lays out the elements of each window of an image, and its transpose.

#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/shape/strided_copy.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/math/scalar_math.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kFold;
using ops::kUnfold;

// Calls `visit` with the position of each unfolded element that is not padding, and that of its
// element in the images. The elements of one plane are visited by one thread.
template <typename Visit>
void PairElements(const KernelCall& call, const Windows& windows, const Value& images,
                  const Visit& visit) {
  const int64_t taps = windows.taps();
  const auto cost = static_cast<double>(windows.output_plane() + 50) * static_cast<double>(taps);
  call.ParallelFor(images.size(0) * images.size(1), cost, [&](int64_t begin, int64_t end) {
    InterruptPoller poller(call);
    for (int64_t plane = begin; plane < end; ++plane) {
      for (int64_t tap = 0; tap < taps && !poller.ShouldStop(windows.output_plane() + 50); ++tap) {
        windows.ForEachRun(tap, {0, windows.output_rows()},
                           [&](int64_t window, int64_t pixel, int64_t count) {
                             window += plane * windows.output_plane();
                             pixel += plane * windows.input_plane();
                             for (int64_t i = 0; i < count; ++i)
                               visit((window + i) * taps + tap, pixel + i * windows.columns.stride);
                           });
      }
    }
  });
}

absl::Status Unfold(KernelCall& call) {
  if (call.result().element_count() == 0) return absl::OkStatus();
  const Value& x = call[kUnfold.x];
  const Windows windows = ReadWindows(call, kUnfold.options, x.sizes(),
                                      call[kUnfold.kernel_size].AsInts(), call.result().sizes());
  HYPHA_ASSIGN_OR_RETURN(const Value fill, call.Convert(call[kUnfold.fill], x.dtype()));
  FillResult(call, fill);
  DispatchWidth(x.dtype(), [&]<typename T>() {
    PairElements(call, windows, x,
                 [to = call.output<T>(), from = x.data<T>()](int64_t element, int64_t pixel) {
                   to[element] = from[pixel];
                 });
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status Fold(KernelCall& call) {
  const Windows windows =
      ReadWindows(call, kFold.options, call.result().sizes(), call[kFold.kernel_size].AsInts(),
                  call[kFold.windows].sizes());
  FillResult(call, Value::Scalar(T{0}));
  PairElements(call, windows, call.result(),
               [to = call.output<T>(), from = call[kFold.windows].data<T>()](int64_t element,
                                                                             int64_t pixel) {
                 to[pixel] = ops::scalar::Add(to[pixel], from[element]);
               });
  return absl::OkStatus();
}

}  // namespace

void AddUnfolding(KernelRegistry& kernels) {
  kernels.Add({.name = "Unfold", .run = Unfold, .data = Arguments(kUnfold.x, kUnfold.fill)});
  kernels.Add({.name = "Fold",
               .run = WithComputeDType(Arguments(kFold.windows),
                                       {Fold<float>, Fold<double>, Fold<int64_t>}),
               .data = Arguments(kFold.windows)});
}

}  // namespace hypha::backend
