#include "backend/runtime/kernel.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "glog/logging.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

// The least work that is worth moving to another core, and the most between looks at the clock.
constexpr double kLeastTaskCycles = 20'000;
constexpr double kMostTaskCycles = 1e7;

// More tasks than threads, so that a thread that starts late does not hold up the rest.
constexpr int kTasksPerThread = 4;

}  // namespace

Heap& KernelCall::heap() const { return context_.heap(); }

absl::StatusOr<void*> KernelCall::ScratchMemory(int64_t count, int64_t width) {
  const int64_t sizes[] = {count, width};
  HYPHA_ASSIGN_OR_RETURN(Value block, heap().Tensor(ir::DType::kU8, sizes));
  return context_.scratch().emplace_back(std::move(block)).mutable_data();
}

absl::StatusOr<Value> KernelCall::Convert(const Value& x, ir::DType dtype) const {
  if (x.dtype() == dtype) return x;
  Value converted = Value::Zero(Kind::kScalar, dtype);
  if (x.is_tensor()) {
    HYPHA_ASSIGN_OR_RETURN(converted, heap().Tensor(dtype, x.sizes()));
  }
  const Loop cast = CastLoop(x.dtype(), dtype);
  int64_t done = 0;
  ForEachChunk(x.element_count(), [&](int64_t begin, int64_t end) {
    cast(converted.mutable_data() + begin * ir::ByteSize(dtype), end - begin,
         x.data() + begin * ir::ByteSize(x.dtype()), nullptr, nullptr);
    done = end;
  });
  // The caller might use the elements as indices, so it never sees ones that are not initialized.
  if (done < x.element_count()) return context_.Stopped();
  return converted;
}

absl::StatusOr<Value> KernelCall::Indices(int index) const {
  const Value& given = (*this)[index];
  HYPHA_ASSIGN_OR_RETURN(Value indices, Convert(given, ir::DType::kI64));
  if (given.dtype() != ir::DType::kU64) return indices;
  for (int64_t& element : std::span(indices.mutable_data<int64_t>(), indices.element_count())) {
    element = ir::ElementToIndex(element, ir::DType::kU64);
  }
  return indices;
}

const Value& KernelCall::Read(int index) const { return context_.Read((*this)[index]); }

absl::StatusOr<Value*> KernelCall::MutableWeight(int index) const {
  if (!(*this)[index].is_reference()) {
    return absl::InvalidArgumentError("only a weight can be written, and this is a plain value");
  }
  Value& weight = context_.weights()[Context::WeightOf((*this)[index])];
  const Value& read = Read(index);
  if (weight.dtype() != read.dtype() || !std::ranges::equal(weight.sizes(), read.sizes())) {
    return absl::InvalidArgumentError(
        "a reference that is updated in place must read as the type of its weight");
  }
  HYPHA_RETURN_IF_ERROR(heap().MakeUnique(weight));
  context_.set_is_writing_weight(true);
  return &weight;
}

int KernelCall::thread_count() const { return context_.parallel_runner().size(); }

bool KernelCall::IsInterrupted() const {
  return !context_.is_writing_weight() && context_.must_stop();
}

void KernelCall::RunTasks(int64_t count,
                          absl::FunctionRef<void(int64_t task, int worker)> run) const {
  context_.parallel_runner().Run(count, [&](int64_t task, int worker) {
    if (!IsInterrupted()) run(task, worker);
  });
}

void KernelCall::ParallelFor(int64_t count, double cost,
                             absl::FunctionRef<void(int64_t begin, int64_t end)> run) const {
  if (count <= 0) return;
  const double cycles = static_cast<double>(count) * cost;
  if (cycles < 2 * kLeastTaskCycles) return run(0, count);
  const double for_threads = thread_count() == 1 ? 1 : kTasksPerThread * thread_count();
  const double wanted =
      std::max(std::min(for_threads, cycles / kLeastTaskCycles), cycles / kMostTaskCycles);
  auto tasks = static_cast<int64_t>(std::min(wanted, static_cast<double>(count)));
  if (tasks > thread_count()) tasks -= tasks % thread_count();
  const int64_t length = (count + tasks - 1) / tasks;
  RunTasks((count + length - 1) / length,
           [&](int64_t task, int) { run(task * length, std::min(count, (task + 1) * length)); });
}

void KernelRegistry::Add(Kernel kernel) {
  const auto added = std::make_shared<const Kernel>(std::move(kernel));
  CHECK(kernels_.emplace(added->name, added).second)
      << "there is already a kernel for " << added->name;
}

void KernelRegistry::Rename(const std::string& name, std::string new_name) {
  const auto taken = kernels_.extract(name);
  if (taken.empty()) return;
  Kernel kernel = *taken.mapped();
  kernel.name = std::move(new_name);
  Add(std::move(kernel));
}

const Kernel* KernelRegistry::Find(std::string_view name) const {
  const auto found = kernels_.find(name);
  return found == kernels_.end() ? nullptr : found->second.get();
}

}  // namespace hypha::backend
