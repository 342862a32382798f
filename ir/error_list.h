// Gathers the independent errors of one input, up to the number that is shown.

#ifndef HYPHA_IR_ERROR_LIST_H_
#define HYPHA_IR_ERROR_LIST_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ir/diagnostic.h"
#include "ir/limits.h"

namespace hypha::ir {

class ErrorList {
 public:
  explicit ErrorList(const Source& source) : source_(source) {}

  // Does nothing once the list is full.
  void Add(Location location, std::string message, std::string hint = "");
  // Adds a note to the error that was added last.
  void AddNote(Location location, std::string message);

  bool empty() const { return errors_.empty(); }
  bool is_full() const { return errors_.size() >= kMaxErrorsShown; }
  absl::Status ToStatus() const { return empty() ? absl::OkStatus() : ErrorStatus(errors_); }

 private:
  const Source& source_;
  std::vector<Diagnostic> errors_;
  bool has_dropped_ = false;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_ERROR_LIST_H_
