#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "hypha.h"
#include "pipeline/exceptions.h"

namespace hypha {
namespace {

// It takes no share of the value: a kernel that kept one would keep part of the run's heap.
Literal ViewOf(const backend::Value& value) {
  if (value.is_tensor()) {
    return Literal::OfTensor(ir::Tensor(value.dtype(), {value.sizes().begin(), value.sizes().end()},
                                        std::span(value.data(), value.byte_size()), nullptr));
  }
  if (!value.is_tuple()) return backend::ToLiteral(value).value_or(Literal());
  std::vector<Literal> items;
  for (const backend::Value& item : value.items()) items.push_back(ViewOf(item));
  return Literal::Tuple(std::move(items));
}

}  // namespace

KernelCall::KernelCall(backend::KernelCall& call) : call_(call) {
  arguments_.reserve(call.size());
  for (int i = 0; i < call.size(); ++i) arguments_.push_back(ViewOf(call[i]));
}

const Type& KernelCall::result_type() const { return call_.result_type(); }

absl::StatusOr<std::span<std::byte>> KernelCall::Output(DType dtype, int item) {
  backend::Value& result = call_.result();
  const std::span parts = result.is_tuple() ? result.mutable_items() : std::span(&result, 1);
  if (item < 0 || item >= std::ssize(parts) || parts[item].dtype() != dtype) {
    return absl::InvalidArgumentError(absl::StrCat("its kernel asks for ", ir::DTypeName(dtype),
                                                   " as output ", item, ", but its rule gives ",
                                                   result_type().ToShortString()));
  }
  return std::span(parts[item].mutable_data(), parts[item].byte_size());
}

void KernelCall::ParallelFor(int64_t count, double cost,
                             const std::function<void(int64_t begin, int64_t end)>& run) const {
  pipeline::CarryExceptions(
      run, [&](pipeline::RangeWork work) { call_.ParallelFor(count, cost, work); });
}

}  // namespace hypha
