// Turns a failed status into a Python exception.

#ifndef HYPHA_TOOLS_PYTHON_BINDING_STATUSES_H_
#define HYPHA_TOOLS_PYTHON_BINDING_STATUSES_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hypha::python {

// Raises hypha._errors.Failure, unless the status is OK. The caller holds the GIL.
void RaiseUnlessOk(const absl::Status& status);

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  RaiseUnlessOk(result.status());
  return *std::move(result);
}

}  // namespace hypha::python

#endif  // HYPHA_TOOLS_PYTHON_BINDING_STATUSES_H_
