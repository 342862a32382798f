#include "backend/runtime/context.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "backend/run_options.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend {

Context::Context(std::span<const ir::Weight> declarations, std::span<Value> weights,
                 const RunOptions& options, Heap& heap)
    : declarations_(declarations),
      weights_(weights),
      options_(options),
      heap_(heap),
      parallel_runner_(options.threads) {
  heap_.Reset(options.max_memory.value_or(PhysicalMemory()));
  if (options.timeout.has_value()) {
    const auto now = std::chrono::steady_clock::now();
    if (*options.timeout < std::chrono::steady_clock::time_point::max() - now) {
      deadline_ = now + *options.timeout;
    }
  }
}

Context::~Context() {
  for (const Value& weight : weights_) heap_.Release(weight);
}

const Value& Context::Read(const Value& value) const {
  if (value.Is(Kind::kReference)) return value.items()[1];
  return value.Is(Kind::kWeight) ? weights_[value.id()] : value;
}

Value Context::ReadAll(const Value& value) const {
  if (!value.is_tuple() && !value.Is(Kind::kDict)) return Read(value);
  Value read = heap_.Aggregate(value.kind(), value.items().size());
  std::ranges::transform(value.items(), read.mutable_items().begin(),
                         [this](const Value& item) { return ReadAll(item); });
  return read;
}

ir::Type Context::TypeOf(const Value& value) const {
  if (value.is_tuple()) {
    std::vector<ir::Type> items;
    for (const Value& item : value.items()) items.push_back(TypeOf(item));
    return ir::Type::Tuple(std::move(items));
  }
  const Value& read = Read(value);
  if (!value.is_reference() || !read.is_tensor()) return read.type();
  return ir::Type::Ref(read.dtype(), ir::Shape::Of(read.sizes()));
}

bool Context::IsWeight(const Value& value) const {
  const std::less<const Value*> is_before;
  return !is_before(&value, weights_.data()) &&
         is_before(&value, weights_.data() + weights_.size());
}

absl::Status Context::CheckLimits() const {
  if (heap_.is_exhausted()) return heap_.Exhausted();
  return must_stop() ? Stopped() : absl::OkStatus();
}

absl::Status Context::Stopped() const {
  if (!is_past_deadline()) return absl::CancelledError("the caller stopped the run");
  return absl::DeadlineExceededError(
      absl::StrCat("the run took longer than its timeout, ",
                   absl::FormatDuration(absl::FromChrono(*options_.timeout))));
}

absl::Status Context::TooDeep(std::string_view callee) const {
  return absl::ResourceExhaustedError(absl::StrCat(
      "this call of @", callee, " nests deeper than max_call_depth, ", options_.max_call_depth));
}

absl::Status DivisionByZero() { return absl::InvalidArgumentError("integer division by zero"); }

absl::Status IndexOutOfRange(int64_t index, int64_t size) {
  return absl::InvalidArgumentError(
      absl::StrCat("index ", index, " is out of range for an axis of size ", size));
}

absl::Status NoBody(std::string_view graph) {
  return absl::FailedPreconditionError(
      absl::StrCat("@", graph, " has no body, so the program can be analyzed but not run"));
}

absl::Status NoMethod() {
  return absl::FailedPreconditionError(
      "only the type of this function is known, so the program can be analyzed but not run");
}

absl::Status Placed(const absl::Status& failure, const ir::Source& source, ir::Location location) {
  return ir::ErrorAt(source, location, std::string(failure.message()), "", failure.code());
}

absl::Status Attributed(const absl::Status& failure, std::string_view primitive) {
  return {failure.code(), absl::StrCat(primitive, ": ", failure.message())};
}

}  // namespace hypha::backend
