// Early returns for absl::Status and absl::StatusOr.

#ifndef HYPHA_IR_STATUS_MACROS_H_
#define HYPHA_IR_STATUS_MACROS_H_

#include <utility>

#define HYPHA_RETURN_IF_ERROR(expression)                                          \
  do {                                                                             \
    if (auto hypha_status = (expression); !hypha_status.ok()) return hypha_status; \
  } while (false)

#define HYPHA_ASSIGN_OR_RETURN(target, expression) \
  HYPHA_ASSIGN_OR_RETURN_VIA(HYPHA_CONCAT(hypha_result_, __LINE__), target, expression)

#define HYPHA_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return std::move(result).status();         \
  target = *std::move(result)  // NOLINT(bugprone-macro-parentheses): may be a declaration.

#define HYPHA_CONCAT(a, b) HYPHA_CONCAT_EXPANDED(a, b)
#define HYPHA_CONCAT_EXPANDED(a, b) a##b

#endif  // HYPHA_IR_STATUS_MACROS_H_
