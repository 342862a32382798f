// Kernels for running sums and products along an axis.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/runtime/kernel.h"
#include "ops/definition/views.h"
#include "ops/math/scalar_math.h"
#include "ops/reduce/signatures.h"

namespace hypha::backend {
namespace {

using ops::kCumulative;
using ops::kRecurrence;

constexpr int64_t kBandColumns = 256;  // Lines that one task works on side by side.

// Floats are totalled as doubles, so that a long line stays accurate.
template <typename T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

struct ScanOptions {
  int64_t axis;
  bool exclusive;
  bool reverse;
  int start;  // The total of no elements.
};

// `step` takes a total and the position of an element, and gives the next total.
template <typename T, typename Step>
absl::Status Scan(const KernelCall& call, const ScanOptions& options, const Step& step) {
  const ops::AxisSplit x = ops::SplitAtAxis(call.result().sizes(), options.axis);
  const int64_t bands = (x.inner + kBandColumns - 1) / kBandColumns;
  const int64_t stride = options.reverse ? -x.inner : x.inner;
  const auto cost = static_cast<double>(x.size * (4 + std::min(x.inner, kBandColumns)));
  T* const output = call.output<T>();
  call.ParallelFor(x.outer * bands, cost, [&](int64_t begin, int64_t end) {
    InterruptPoller poller(call);
    Total<T> totals[kBandColumns];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % bands * kBandColumns;
      const int64_t width = std::min(kBandColumns, x.inner - column);
      int64_t row = (task / bands * x.size + (options.reverse ? x.size - 1 : 0)) * x.inner + column;
      std::fill_n(totals, width, options.start);
      for (int64_t index = 0; index < x.size; ++index, row += stride) {
        if (poller.ShouldStop(width)) return;
        for (int64_t i = 0; i < width; ++i) {
          const Total<T> next = step(totals[i], row + i);
          output[row + i] = static_cast<T>(options.exclusive ? totals[i] : next);
          totals[i] = next;
        }
      }
    }
  });
  return absl::OkStatus();
}

ScanOptions CumulativeOptions(const KernelCall& call, int start) {
  return {call[kCumulative.axis].AsInt(), call[kCumulative.exclusive].AsBool(),
          call[kCumulative.reverse].AsBool(), start};
}

template <typename T>
absl::Status CumSum(KernelCall& call) {
  const T* const x = call[kCumulative.x].data<T>();
  return Scan<T>(call, CumulativeOptions(call, 0), [x](Total<T> total, int64_t i) {
    return ops::scalar::Add<Total<T>>(total, x[i]);
  });
}

template <typename T>
absl::Status CumProd(KernelCall& call) {
  const T* const x = call[kCumulative.x].data<T>();
  return Scan<T>(call, CumulativeOptions(call, 1), [x](Total<T> total, int64_t i) {
    return ops::scalar::Mul<Total<T>>(total, x[i]);
  });
}

template <typename T>
absl::Status Recurrence(KernelCall& call) {
  const T* const factors = call[kRecurrence.factors].data<T>();
  const T* const terms = call[kRecurrence.terms].data<T>();
  const ScanOptions options = {.axis = call[kRecurrence.axis].AsInt(),
                               .exclusive = true,
                               .reverse = call[kRecurrence.reverse].AsBool(),
                               .start = 0};
  return Scan<T>(call, options, [=](Total<T> total, int64_t i) {
    return ops::scalar::Add<Total<T>>(ops::scalar::Mul<Total<T>>(total, factors[i]), terms[i]);
  });
}

void AddScan(KernelRegistry& kernels, const char* name, uint32_t operands, TypedKernels typed) {
  kernels.Add({.name = name, .run = WithComputeDType(operands, typed), .data = operands});
}

}  // namespace

void AddCumulative(KernelRegistry& kernels) {
  AddScan(kernels, "CumSum", Arguments(kCumulative.x),
          {CumSum<float>, CumSum<double>, CumSum<int64_t>});
  AddScan(kernels, "CumProd", Arguments(kCumulative.x),
          {CumProd<float>, CumProd<double>, CumProd<int64_t>});
  AddScan(kernels, "Recurrence", Arguments(kRecurrence.factors, kRecurrence.terms),
          {Recurrence<float>, Recurrence<double>, Recurrence<int64_t>});
}

}  // namespace hypha::backend
