#include "pipeline/exceptions.h"

#include <atomic>
#include <cstdint>
#include <exception>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace hypha::pipeline {

absl::Status Catch(std::string_view what, absl::FunctionRef<void()> call) {
  try {
    call();
  } catch (const std::exception& exception) {
    return absl::UnknownError(absl::StrCat(what, " threw an exception: ", exception.what()));
  } catch (...) {
    return absl::UnknownError(absl::StrCat(what, " threw an exception"));
  }
  return absl::OkStatus();
}

void CarryExceptions(RangeWork work, absl::FunctionRef<void(RangeWork)> share_out) {
  std::atomic<bool> has_thrown = false;
  std::exception_ptr first;
  share_out([&](int64_t begin, int64_t end) {
    try {
      if (!has_thrown) work(begin, end);
    } catch (...) {
      if (!has_thrown.exchange(true)) first = std::current_exception();
    }
  });
  if (first) std::rethrow_exception(first);
}

}  // namespace hypha::pipeline
