// Makes the values of one run, reuses their memory, and holds them to a limit.

#ifndef HYPHA_BACKEND_RUNTIME_HEAP_H_
#define HYPHA_BACKEND_RUNTIME_HEAP_H_

#include <array>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"

namespace hypha::backend {

// The machine's memory, in bytes.
int64_t PhysicalMemory();
// Gives the system the pages that the whole process has freed.
void ReturnFreePages();

// Not thread-safe: its values are made and dropped on one thread, until they are released.
class Heap {
 public:
  static constexpr int kSizeClasses = 9 + 8 * 55;

  explicit Heap(int64_t limit = PhysicalMemory()) : limit_(limit) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // Its elements are not initialized. Above rank 0 they are aligned to 64 bytes.
  absl::StatusOr<Value> Tensor(ir::DType dtype, std::span<const int64_t> sizes);
  // The same for a small tensor of which a loop makes many. Its elements are aligned only for their
  // type, and like an aggregate it is never refused.
  struct Form {
    static constexpr int kMostAxes = 4;

    // Requires one to kMostAxes sizes.
    Form(ir::DType dtype, std::span<const int64_t> sizes);

    ir::DType dtype;
    uint8_t rank;
    uint16_t size_class;
    int64_t count;
    std::array<int64_t, kMostAxes> sizes = {};
  };
  Value Tensor(const Form& form);
  // A tensor that shares the elements of `x` from row-major position `first` on. A view of a
  // deferred tensor must cover all of it, and is deferred too.
  Value View(const Value& x, std::span<const int64_t> sizes, int64_t first = 0);
  // How many bytes there is room for, from the first element of a unique tensor on. Room comes in
  // steps of an eighth, so a tensor that keeps growing into it is copied only now and then.
  static int64_t Capacity(const Value& tensor);
  // The representation of deferred tensors, for deferred.h. `terms` is a tuple, or none for zeros.
  Value Deferred(ir::DType dtype, std::span<const int64_t> sizes, Value terms);
  static std::span<const Value> TermsOf(const Value& deferred);
  // Turns a deferred tensor into a view of `dense`, for everyone who holds it.
  static void Resolve(const Value& deferred, const Value& dense);
  // Replaces a tensor by a copy unless it is unique.
  absl::Status MakeUnique(Value& tensor);

  // A tuple or another value made of items, which start as none. It counts against the limit but is
  // never refused, so code that may make any number of them must check is_exhausted().
  Value Aggregate(Kind kind, int64_t count);
  Value Ints(std::span<const int64_t> numbers);  // A tuple of i64.

  // Counts memory that the run holds elsewhere or, when negative, has given back.
  void Charge(int64_t bytes) { used_ += bytes; }
  bool is_exhausted() const { return used_ > limit_ || was_refused_; }
  // The error for a request of this many more bytes.
  absl::Status Exhausted(int64_t bytes = 0) const;
  int64_t available() const { return limit_ - used_; }
  // The bytes of the free blocks that are kept for reuse.
  int64_t pooled() const { return pooled_; }
  // Starts a run. Requires that every value is dropped or released. The free blocks of a large run
  // are kept for the next large one, but go back to the system after several small runs in a row.
  void Reset(int64_t limit);

  // Lets `value` and all that it holds outlive the heap and pass to other threads.
  void Release(const Value& value);

 private:
  friend class Value;

  // A block from `heap` or, without one, from the system. Null when the system has none.
  template <typename Header>
  static Header* NewObject(Heap* heap, Kind kind, int64_t count, int64_t trailing_bytes);
  static TensorObject* NewTensor(Heap* heap, std::span<const int64_t> sizes, int64_t data_bytes);
  static Value NewAggregate(Heap* heap, Kind kind, int64_t count);
  static void Recycle(Object* object);
  // The class of the block that serves a request, which for a large one may be a larger class.
  int ClassToTake(int size_class);
  void* Take(int size_class);
  void* TakeNew(int64_t bytes);
  void* TakeFromSystem(int64_t bytes);
  void Trim();
  void AgePool();

  int64_t limit_;
  int64_t used_ = 0;
  int64_t pooled_ = 0;
  int64_t peak_ = 0;      // The most bytes in use at once, since the pool last aged away.
  int64_t run_peak_ = 0;  // The same, in this run.
  int small_runs_ = 0;    // How many runs in a row have needed far less than the pool holds.
  // This memory is freed when the system refuses a small block, so that the run can get as far as
  // its next check of the limits.
  void* reserve_ = nullptr;
  bool was_refused_ = false;
  // For each size class: whether its blocks have served smaller requests, and whether a request of
  // its own has since found none free.
  enum class Sharing : uint8_t { kNotYet, kShared, kMissed };
  std::array<Sharing, kSizeClasses> sharing_ = {};
  std::array<void*, kSizeClasses> free_blocks_ = {};  // Each starts with a link to the next.
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_HEAP_H_
