#include "ops/definition/call.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ops/definition/registry.h"

namespace hypha::ops {

Value Call::Fail(std::string_view message, std::vector<int> blamed, std::string hint) {
  if (!failure_) {
    failure_ = {absl::StrCat(primitive_.name, ": ", message), std::move(blamed), std::move(hint)};
  }
  return lattice_.Of(Kind::kPoison);
}

Value Call::FailArgument(int index, std::string_view expectation) {
  const size_t parameter = std::min<size_t>(index, primitive_.params.size() - 1);
  const Value argument = arguments_[index];
  const bool show_constant = argument.constant() && !argument.Is(Kind::kTensor);
  return Fail(absl::StrCat(primitive_.params[parameter].name, " must be ", expectation, ", but is ",
                           show_constant ? argument.ToString() : argument.Brief()),
              {index});
}

bool Call::RequireEqual(const ir::Dim& a, const ir::Dim& b) {
  return Require({a, ir::SizeCondition::Relation::kEqual, b});
}

bool Call::RequireAtLeast(const ir::Dim& size, const ir::Dim& least) {
  return Require({size, ir::SizeCondition::Relation::kAtLeast, least});
}

bool Call::Require(const ir::SizeCondition& condition) {
  if (condition.left.is_unknown() || condition.right.is_unknown()) {
    LeaveToRunTime();
    return true;
  }
  if (const std::optional<bool> holds = condition.Decide()) return *holds;
  conditions_.push_back(condition.Simplified());
  return true;
}

}  // namespace hypha::ops
