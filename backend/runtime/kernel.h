// Kernels: what one sees of a call, and the registry that holds them.
//
//   kernels.Add({.name = "Twice", .run = [](KernelCall& call) {
//     for (int64_t i = 0; i < call[0].element_count(); ++i) {
//       call.output<float>()[i] = 2 * call[0].data<float>()[i];
//     }
//     return absl::OkStatus();
//   }});

#ifndef HYPHA_BACKEND_RUNTIME_KERNEL_H_
#define HYPHA_BACKEND_RUNTIME_KERNEL_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::backend {

class Context;
struct Builtin;
struct Elementwise;

// Work that finishes the result's elements at row-major positions [begin, end).
using Epilogue = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// Arguments are bound, defaults filled in, and those of a `*` parameter follow the rest. References
// have been read unless the primitive keeps them. The primitive's rule has accepted the arguments.
class KernelCall {
 public:
  KernelCall(Context& context, std::span<const Value* const> arguments, const ir::Type& result_type,
             Value& result)
      : context_(context), arguments_(arguments), result_type_(result_type), result_(result) {}

  int size() const { return static_cast<int>(arguments_.size()); }
  const Value& operator[](int index) const { return *arguments_[index]; }

  // All sizes in the type are known, except those that depend on the elements of the arguments.
  const ir::Type& result_type() const { return result_type_; }
  // Unless the kernel makes it, the result is there already, with elements that are not
  // initialized: a scalar, a tensor, or a tuple of them. A planner sees only its type.
  Value& result() const { return result_; }
  template <typename T = std::byte>
  T* output() const {
    return result_.mutable_data<T>();
  }
  template <typename T = std::byte>
  T* output(int item) const {
    return result_.mutable_items()[item].mutable_data<T>();
  }

  // This method and the next four must be called from the kernel's own thread, and not from a task.
  Heap& heap() const;
  // Aligned to 64 bytes, not initialized, and freed when the kernel returns.
  template <typename T>
  absl::StatusOr<T*> Scratch(int64_t count) {
    absl::StatusOr<void*> memory = ScratchMemory(count, sizeof(T));
    if (!memory.ok()) return memory.status();
    return static_cast<T*>(*memory);
  }
  // A scalar or tensor as Cast would give it; `x` itself when it has that dtype.
  absl::StatusOr<Value> Convert(const Value& x, ir::DType dtype) const;
  // An argument as i64, with each element read as Value::AsInt reads it.
  absl::StatusOr<Value> Indices(int index) const;
  // What a kept reference reads as. Any other argument is given as it is.
  const Value& Read(int index) const;
  // The weight behind a kept reference, unique, so that snapshots are left alone when it is
  // written. Call it before Read() of the same weight.
  absl::StatusOr<Value*> MutableWeight(int index) const;

  int thread_count() const;
  // Runs each task in [0, count) once and waits for them. `worker` is below thread_count(), and no
  // two tasks have the same one at a time. Tasks do not start more tasks. Once the run is out of
  // time, those that are left are skipped and the result is thrown away, unless a weight is being
  // written in place.
  void RunTasks(int64_t count, absl::FunctionRef<void(int64_t task, int worker)> run) const;
  // Covers [0, count) with ranges, on several threads if that pays. `cost` is roughly the cycles
  // that one item takes.
  void ParallelFor(int64_t count, double cost,
                   absl::FunctionRef<void(int64_t begin, int64_t end)> run) const;

  // Whether the run is out of time, so that the kernel may return at once and leave its result
  // unfinished. It reads the clock: a loop asks through an InterruptPoller.
  bool IsInterrupted() const;
  // Covers [0, count) with ranges, in order and on this thread, until the run is interrupted. It is
  // for items that each take a few cycles, and a task may call it.
  template <typename Run>
  void ForEachChunk(int64_t count, const Run& run) const {
    constexpr int64_t kChunk = 1 << 18;
    for (int64_t begin = 0; begin < count && (begin == 0 || !IsInterrupted()); begin += kChunk) {
      run(begin, std::min(count, begin + kChunk));
    }
  }

  // For a kernel that `accumulates`: when set, output() holds values already, and the kernel adds
  // this multiple of its result to them.
  std::optional<double> accumulation() const { return accumulation_; }
  // A kernel that `takes_epilogue` calls this exactly once for each element of the result, from
  // any thread, in ranges as long as will stay in cache, when it has done with them.
  void Finish(int64_t begin, int64_t end) const {
    if (epilogue_ == nullptr) return;
    ForEachChunk(end - begin,
                 [&](int64_t first, int64_t last) { (*epilogue_)(begin + first, begin + last); });
  }
  bool has_epilogue() const { return epilogue_ != nullptr; }

  // Kernels do not need this; it is for the backend's own use.
  Context& context() const { return context_; }
  void set_accumulation(double multiple) { accumulation_ = multiple; }
  void set_epilogue(const Epilogue* epilogue) { epilogue_ = epilogue; }

 private:
  absl::StatusOr<void*> ScratchMemory(int64_t count, int64_t width);

  Context& context_;
  std::span<const Value* const> arguments_;
  const ir::Type& result_type_;
  Value& result_;
  std::optional<double> accumulation_;
  const Epilogue* epilogue_ = nullptr;
};

// Lets one thread leave a long loop soon after a timeout, while seldom reading the clock:
//
//   InterruptPoller poller(call);
//   for (int64_t row = 0; row < rows && !poller.ShouldStop(columns); ++row) ...
class InterruptPoller {
 public:
  explicit InterruptPoller(const KernelCall& call) : call_(call) {}

  // `cycles` is roughly the work between this call and the next. Once true, it stays true.
  bool ShouldStop(int64_t cycles) {
    budget_ -= cycles;
    if (budget_ > 0) [[likely]] {
      return false;
    }
    const bool should_stop = call_.IsInterrupted();
    budget_ = should_stop ? 0 : kCyclesBetweenPolls;
    return should_stop;
  }

 private:
  static constexpr int64_t kCyclesBetweenPolls = 1'000'000;

  const KernelCall& call_;
  int64_t budget_ = kCyclesBetweenPolls;
};

// A failure says what is wrong; the backend adds the primitive's name and the place.
using KernelFunction = std::function<absl::Status(KernelCall&)>;

// Tensors of up to this many elements are small: a call on them is mostly overhead.
inline constexpr int64_t kSmallCount = 64;

// A kernel's work on small tensors of sizes that are known, with as little overhead as can be.
struct SmallKernel {
  // Consecutive bytes of the result, which come from an argument or an item of it, or are zeros.
  struct Copy {
    int argument = -1;
    int item = -1;
    int64_t from = 0;
    int64_t to = 0;
    int64_t bytes = 0;
  };

  explicit operator bool() const { return run != nullptr; }

  // It gives false, having written nothing, if the call fails. The full kernel then says why.
  std::function<bool(const Value* const* arguments, std::byte* output)> run;
  bool copies_first = false;  // The result has the sizes and the elements of the first argument.
  std::optional<std::vector<Copy>> copies;  // If these are all that it does.
};

// A call that has been neither checked nor planned, for a kernel's `shortcut`.
struct ShortcutCall {
  Context& context;
  std::span<const Value* const> arguments;
  uint32_t expiring = 0;  // The arguments that are at their last use.
  Value& result;

  const Value& operator[](int index) const { return *arguments[index]; }
  bool MayOverwrite(int index) const {
    return (expiring >> index & 1) != 0 && arguments[index]->is_unique();
  }
};

// A set of arguments, by position: `Arguments(0, 2)`.
template <typename... Positions>
constexpr uint32_t Arguments(Positions... positions) {
  return ((uint32_t{1} << positions) | ...);
}
inline constexpr uint32_t kEveryArgument = UINT32_MAX;

// What a kernel or a builtin does with a tensor argument, which decides whether a deferred tensor
// is written out first. deferred.h explains those.
enum class TensorUse : uint8_t {
  kElements,
  kSizes,   // It looks only at the sizes.
  kPassOn,  // It only moves the tensor about, or makes a view of all of it.
};

struct Kernel {
  std::string name;  // The primitive's.

  // Give one of `run`, `plan`, `builtin` and `elementwise`. A plan is made once, and its function
  // then runs every call that has the same argument types and options. It must not read other
  // elements, or keep the call.
  KernelFunction run;
  std::function<KernelFunction(const KernelCall&)> plan;
  // For a primitive on tuples, functions, weights or envs, which owns its arguments.
  const Builtin* builtin = nullptr;
  // For a primitive whose loops can be fused with those of its neighbours.
  const Elementwise* elementwise = nullptr;

  // The rest of the fields describe `run` or `plan`.

  // Options are the arguments whose values the rule and the plan see: dtypes, strings, scalars,
  // small integer tensors, and tuples of these. Name here those whose numbers are only data, as
  // Gather's indices are, or each new value will be checked and planned anew.
  uint32_t data = 0;
  // Arguments that the result may lie on top of, when they are unique, at their last use, and of
  // its type. The kernel reads each of their elements before it writes that of the result.
  uint32_t overwrites = 0;
  // The result starts as this argument: the same memory when it can be overwritten, or a copy.
  std::optional<int> starts_from;
  // The result begins with the elements of the first item of the first argument whenever they
  // differ only in their first size. It may then be that item, grown in place: the kernel can tell
  // by their addresses.
  bool appends = false;
  // The kernel assigns result(): a view, an argument, or a tensor whose sizes it finds out.
  bool makes_result = false;
  // See KernelCall. Both are asked only for f32 and f64 results.
  bool accumulates = false;
  bool takes_epilogue = false;
  TensorUse tensor_use = TensorUse::kElements;
  // For a kernel whose result is zeros, or else `starts_from`, but for the places where it puts the
  // elements of the argument `sparse_values`. This lists those places, so that the result can be
  // deferred. It fails as the kernel would, and gives nothing if the call cannot be listed.
  std::function<absl::StatusOr<std::optional<SparseUpdate>>(const KernelCall&)> sparse;
  int sparse_values = 0;
  // Plans the same work as a SmallKernel, or gives none. It is asked only for a result that is one
  // tensor of known sizes, which then lies ready even if the kernel `makes_result`.
  std::function<SmallKernel(const KernelCall&)> plan_small;
  // Tried first where the arguments may differ from call to call. It makes the result that the plan
  // would and gives true, or it changes nothing and gives false, as it must for any faulty call.
  bool (*shortcut)(const ShortcutCall&) = nullptr;
};

// How each primitive is run. It is a value: copy the standard one to extend it. Copies share their
// kernels.
class KernelRegistry {
 public:
  // Requires that the name is free.
  void Add(Kernel kernel);
  // Moves the kernel called `name`, if there is one, to `new_name`, which must be free.
  void Rename(const std::string& name, std::string new_name);
  // Null when there is none.
  const Kernel* Find(std::string_view name) const;

 private:
  // Each key is a view of the name in its kernel, which makes a copy cheap.
  absl::flat_hash_map<std::string_view, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_KERNEL_H_
