// CeLU, softmax, cross-entropy and momentum.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/dense_kernels.h"
#include "backend/kernels/nn/lines.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"

namespace hypha::backend::dense {
namespace {

// Roughly the cycles for an element that goes through Exp, and for a line apart from its elements.
constexpr double kElementCost = 3;
constexpr double kLineCost = 100;

template <typename T>
absl::Status CeLU(KernelCall& call) {
  const auto alpha = static_cast<T>(call[1].AsDouble());
  if (alpha == 0) return absl::InvalidArgumentError("alpha must not be zero");
  const T* const x = call[0].data<T>();
  T* const y = call.output<T>();
  call.ParallelFor(call[0].element_count(), kElementCost, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = std::min(x[i], T{0}) / alpha;
    Vectorized<T>::Expm1(y + begin, y + begin, end - begin);
    for (int64_t i = begin; i < end; ++i) y[i] = x[i] > 0 ? x[i] : alpha * y[i];
  });
  return absl::OkStatus();
}

// What turns a line of logits into its LogSoftmax. The two are subtracted in turn, since their sum
// would round away the second.
template <typename T>
struct Normalizer {
  T largest;
  T log_sum;

  T operator()(T logit) const { return logit - largest - log_sum; }
};

template <typename T>
Normalizer<T> SoftmaxOfLine(const T* __restrict x, T* __restrict y, int64_t length) {
  const T largest = Fold(
      length, -std::numeric_limits<T>::infinity(), [](T a, T b) { return a > b ? a : b; },
      [x](int64_t i) { return x[i]; });
  for (int64_t i = 0; i < length; ++i) y[i] = x[i] - largest;
  Vectorized<T>::Exp(y, y, length);
  const auto sum = static_cast<T>(Sum(y, length));
  for (int64_t i = 0; i < length; ++i) y[i] /= sum;
  return {largest, std::log(sum)};
}

// Lines that are not contiguous are done side by side, this many at a time.
constexpr int64_t kSideBySide = 64;

template <typename T>
void SoftmaxOfColumns(Matrix<const T> x, T* result, bool logarithm) {
  T largest[kSideBySide];
  double sums[kSideBySide] = {};
  const auto for_each_row = [&](const auto& visit) {
    for (int64_t row = 0; row < x.rows; ++row) visit(x.At(row), result + row * x.row_stride);
  };
  std::copy_n(x.data, x.columns, largest);
  for_each_row([&](const T* logits, T*) {
    for (int64_t i = 0; i < x.columns; ++i) largest[i] = std::max(largest[i], logits[i]);
  });
  for_each_row([&](const T* logits, T* y) {
    for (int64_t i = 0; i < x.columns; ++i) y[i] = logits[i] - largest[i];
    Vectorized<T>::Exp(y, y, x.columns);
    for (int64_t i = 0; i < x.columns; ++i) sums[i] += y[i];
  });
  for (int64_t i = 0; logarithm && i < x.columns; ++i) sums[i] = std::log(sums[i]);
  for_each_row([&](const T* logits, T* y) {
    for (int64_t i = 0; i < x.columns; ++i) {
      const auto sum = static_cast<T>(sums[i]);
      y[i] = logarithm ? logits[i] - largest[i] - sum : y[i] / sum;
    }
  });
}

template <typename T, bool kLogarithm>
absl::Status Softmax(KernelCall& call) {
  const Lines lines = LinesAlong(call[0], call[1].AsInts().front());
  const int64_t pieces = CeilDiv(lines.inner, kSideBySide);
  const int64_t elements = lines.length * std::min(lines.inner, kSideBySide);
  const double cost = kLineCost + kElementCost * static_cast<double>(elements);
  call.ParallelFor(lines.outer * pieces, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index % pieces * kSideBySide;
      const int64_t first = index / pieces * lines.length * lines.inner + column;
      const T* const x = call[0].data<T>() + first;
      T* const y = call.output<T>() + first;
      if (lines.inner > 1) {
        SoftmaxOfColumns<T>(
            {x, lines.length, std::min(kSideBySide, lines.inner - column), lines.inner}, y,
            kLogarithm);
        continue;
      }
      const Normalizer<T> normalize = SoftmaxOfLine(x, y, lines.length);
      if constexpr (kLogarithm) std::transform(x, x + lines.length, y, normalize);
    }
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status CrossEntropy(KernelCall& call) {
  const int64_t classes = call[0].size(1);
  const double cost = kLineCost + kElementCost * static_cast<double>(classes);
  call.ParallelFor(call[0].size(0), cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* const logits = call[0].data<T>() + row * classes;
      const T* const labels = call[1].data<T>() + row * classes;
      T* const dlogits = call.output<T>(1) + row * classes;
      const Normalizer<T> normalize = SoftmaxOfLine(logits, dlogits, classes);
      // A class that is masked by a logit of -inf adds nothing.
      call.output<T>(0)[row] = static_cast<T>(Fold(classes, 0.0, std::plus<>(), [&](int64_t i) {
        return labels[i] == 0 ? T{0} : -labels[i] * normalize(logits[i]);
      }));
      for (int64_t i = 0; i < classes; ++i) dlogits[i] -= labels[i];
    }
  });
  return absl::OkStatus();
}

template <typename T>
absl::Status SparseCrossEntropy(KernelCall& call) {
  const int64_t rows = call[0].size(0);
  const int64_t classes = call[0].size(1);
  const bool is_grad = call[2].AsBool();
  HYPHA_ASSIGN_OR_RETURN(T* const scratch, call.Scratch<T>(classes));
  double loss = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const T* const logits = call[0].data<T>() + row * classes;
    T* const softmax = is_grad ? call.output<T>() + row * classes : scratch;
    const int64_t label = call[1].AsInt(row);
    loss -= SoftmaxOfLine(logits, softmax, classes)(logits[label]);
    if (!is_grad) continue;
    softmax[label] -= 1;
    for (int64_t i = 0; i < classes; ++i) softmax[i] /= static_cast<T>(rows);
  }
  if (!is_grad) *call.output<T>() = static_cast<T>(loss / static_cast<double>(rows));
  return absl::OkStatus();
}

absl::Status CheckLabels(const Value& labels, int64_t classes) {
  for (int64_t row = 0; row < labels.element_count(); ++row) {
    if (const int64_t label = labels.AsInt(row); label < 0 || label >= classes) {
      return absl::InvalidArgumentError(absl::StrCat("the label ", label, " in row ", row,
                                                     " is out of range for ", classes, " classes"));
    }
  }
  return absl::OkStatus();
}

absl::Status ApplyMomentum(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(Value* const variable, call.MutableWeight(0));
  HYPHA_ASSIGN_OR_RETURN(Value* const accumulation, call.MutableWeight(1));
  const bool use_nesterov = call[5].AsBool();
  DispatchFloat(variable->dtype(), [&]<typename T>() {
    using Wide = Widened<T>;
    const auto rate = static_cast<Wide>(call[2].AsDouble());
    const auto momentum = static_cast<Wide>(call[4].AsDouble());
    const T* const gradient = call[3].data<T>();
    T* const weights = variable->mutable_data<T>();
    T* const velocity = accumulation->mutable_data<T>();
    call.ParallelFor(variable->element_count(), /*cost=*/0.5, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto slope = static_cast<Wide>(gradient[i]);
        const Wide speed = momentum * static_cast<Wide>(velocity[i]) + slope;
        const Wide step = use_nesterov ? slope + momentum * speed : speed;
        velocity[i] = static_cast<T>(speed);
        weights[i] = static_cast<T>(static_cast<Wide>(weights[i]) - rate * step);
      }
    });
  });
  call.result() = *variable;
  return absl::OkStatus();
}

}  // namespace

void AddTraining(KernelRegistry& kernels) {
  kernels.Add({.name = "CeLU",
               .run = WithComputeDType(Arguments(0), {CeLU<float>, CeLU<double>}),
               .data = Arguments(1)});
  kernels.Add(
      {.name = "Softmax",
       .run = WithComputeDType(Arguments(0), {Softmax<float, false>, Softmax<double, false>})});
  kernels.Add(
      {.name = "LogSoftmax",
       .run = WithComputeDType(Arguments(0), {Softmax<float, true>, Softmax<double, true>})});
  kernels.Add(
      {.name = "SoftmaxCrossEntropyWithLogits",
       .run = WithComputeDType(Arguments(0, 1), {CrossEntropy<float>, CrossEntropy<double>})});
  kernels.Add({
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .run =
          [run = WithComputeDType(Arguments(0), {SparseCrossEntropy<float>,
                                                 SparseCrossEntropy<double>})](KernelCall& call) {
            HYPHA_RETURN_IF_ERROR(CheckLabels(call[1], call[0].size(1)));
            return run(call);
          },
      .data = Arguments(1),
  });
  kernels.Add({.name = "ApplyMomentum",
               .run = ApplyMomentum,
               .data = Arguments(2, 4),
               .makes_result = true});
}

}  // namespace hypha::backend::dense
