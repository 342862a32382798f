// The cross-entropy of a softmax, with labels that are distributions or class numbers.

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/nn/lines.h"
#include "backend/kernels/nn/softmax.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kCrossEntropy;
using ops::kSparseCrossEntropy;

template <typename T>
absl::Status CrossEntropy(KernelCall& call) {
  const int64_t classes = call[kCrossEntropy.logits].size(1);
  const double cost = static_cast<double>(SoftmaxCycles(classes));
  call.ParallelFor(call[kCrossEntropy.logits].size(0), cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* const logits = call[kCrossEntropy.logits].data<T>() + row * classes;
      const T* const labels = call[kCrossEntropy.labels].data<T>() + row * classes;
      T* const dlogits = call.output<T>(1) + row * classes;
      const Normalizer<T> normalize = SoftmaxOfLine(call, logits, dlogits, classes);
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
  const int64_t rows = call[kSparseCrossEntropy.logits].size(0);
  const int64_t classes = call[kSparseCrossEntropy.logits].size(1);
  const bool is_grad = call[kSparseCrossEntropy.is_grad].AsBool();
  HYPHA_ASSIGN_OR_RETURN(T* const scratch, call.Scratch<T>(classes));
  double loss = 0;
  InterruptPoller poller(call);
  for (int64_t row = 0; row < rows && !poller.ShouldStop(SoftmaxCycles(classes)); ++row) {
    const T* const logits = call[kSparseCrossEntropy.logits].data<T>() + row * classes;
    T* const softmax = is_grad ? call.output<T>() + row * classes : scratch;
    const int64_t label = call[kSparseCrossEntropy.labels].AsInt(row);
    loss -= SoftmaxOfLine(call, logits, softmax, classes)(logits[label]);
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

}  // namespace

void AddCrossEntropy(KernelRegistry& kernels) {
  kernels.Add({.name = "SoftmaxCrossEntropyWithLogits",
               .run = WithComputeDType(Arguments(kCrossEntropy.logits, kCrossEntropy.labels),
                                       {CrossEntropy<float>, CrossEntropy<double>})});
  kernels.Add({
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .run =
          [run = WithComputeDType(Arguments(kSparseCrossEntropy.logits),
                                  {SparseCrossEntropy<float>, SparseCrossEntropy<double>})](
              KernelCall& call) {
            HYPHA_RETURN_IF_ERROR(CheckLabels(call[kSparseCrossEntropy.labels],
                                              call[kSparseCrossEntropy.logits].size(1)));
            return run(call);
          },
      .data = Arguments(kSparseCrossEntropy.labels),
  });
}

}  // namespace hypha::backend
