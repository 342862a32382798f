// Gathers what stops a model from being read, so that one attempt tells all of it.

#ifndef HYPHA_IR_ONNX_PROBLEMS_H_
#define HYPHA_IR_ONNX_PROBLEMS_H_

#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ir/diagnostic.h"
#include "ir/error_list.h"

namespace hypha::ir::onnx {

class Problems {
 public:
  explicit Problems(const Source& source) : source_(source), errors_(source) {}

  // Something valid that Hypha lacks, as a phrase such as "the operator ImageDecoder".
  void AddUnsupported(Location location, std::string what);
  // A fault of the file. A message that was given before is not repeated.
  void AddError(Location location, std::string message);
  // Calls AddUnsupported for a status with the code kUnimplemented, and AddError for any other.
  void Add(Location location, const absl::Status& status);

  // One error lists everything that is unsupported. Faults of the file follow it.
  absl::Status ToStatus() const;

 private:
  const Source& source_;
  std::map<std::string, Location> unsupported_;
  absl::flat_hash_set<std::string> messages_;
  ErrorList errors_;
};

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_PROBLEMS_H_
