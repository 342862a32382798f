#include "ir/onnx/problems.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/limits.h"

namespace hypha::ir::onnx {

void Problems::AddUnsupported(Location location, std::string what) {
  unsupported_.emplace(std::move(what), location);
}

void Problems::AddError(Location location, std::string message) {
  if (errors_.is_full() || !messages_.insert(message).second) return;
  errors_.Add(location, std::move(message));
}

void Problems::Add(Location location, const absl::Status& status) {
  if (absl::IsUnimplemented(status)) {
    AddUnsupported(location, std::string(status.message()));
  } else {
    AddError(location, std::string(status.message()));
  }
}

absl::Status Problems::ToStatus() const {
  if (unsupported_.empty()) return errors_.ToStatus();
  Diagnostic list = {.place = source_.Resolve({}),
                     .message = "the model uses what Hypha does not support:",
                     .hint = "docs/onnx_operators.md lists the operators that it does support"};
  for (const auto& [what, location] : unsupported_) {
    absl::StrAppend(&list.message, list.notes.empty() ? " " : ", ", what);
    if (list.notes.size() < kMaxErrorsShown) {
      list.notes.push_back({source_.Resolve(location), what + " is first used here"});
    }
  }
  std::vector<Diagnostic> all = {std::move(list)};
  for (Diagnostic& error : DiagnosticsOf(errors_.ToStatus())) all.push_back(std::move(error));
  return ErrorStatus(all, absl::StatusCode::kUnimplemented);
}

}  // namespace hypha::ir::onnx
