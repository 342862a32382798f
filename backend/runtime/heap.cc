#include "backend/runtime/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/runtime/value.h"
#include "glog/logging.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

constexpr int64_t kAlignment = 64;

// Free blocks are kept up to this much beyond the most that was ever in use.
constexpr int64_t kPoolAllowance = int64_t{32} << 20;

// A program whose large runs are closer together than this never has to fault its pages in again.
constexpr int kSmallRunsBeforeRelease = 16;

// The size of Heap::reserve_, which is never written and so takes only address space.
constexpr int64_t kReserveBytes = int64_t{16} << 20;

// From this size on, a request may take a larger block that is free.
constexpr int64_t kLeastSharedBytes = int64_t{64} << 10;

// A block this large would spend longer in page faults than in the kernel that fills it.
constexpr int64_t kHugePagesFrom = int64_t{4} << 20;

int64_t MostBytesKept(int64_t peak) { return 2 * peak + kPoolAllowance; }

// Blocks come in steps of 16 bytes up to 128, and then in eight sizes to each doubling.
int SizeClass(int64_t bytes) {
  if (bytes <= 128) return static_cast<int>((bytes + 15) / 16);
  const int shift = std::bit_width(static_cast<uint64_t>(bytes - 1)) - 4;
  return 8 * (shift - 4) + static_cast<int>((bytes - 1) >> shift) + 1;
}

constexpr auto kBlockBytes = [] {
  std::array<int64_t, Heap::kSizeClasses> bytes = {};
  for (int i = 0; i < Heap::kSizeClasses; ++i)
    bytes[i] = i <= 8 ? 16 * i : int64_t{9 + (i - 9) % 8} << ((i - 9) / 8 + 4);
  return bytes;
}();

// Saturates just past the limit on elements.
int64_t ElementCount(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(count, size, &count) || count > ir::kMaxElements) {
      count = ir::kMaxElements + 1;
    }
  }
  return count;
}

std::string ReadableBytes(int64_t bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int unit = bytes <= 0 ? 0 : (std::bit_width(static_cast<uint64_t>(bytes)) - 1) / 10;
  return absl::StrFormat("%.4g%s", static_cast<double>(bytes) / (int64_t{1} << (10 * unit)),
                         kUnits[unit]);
}

Value RankZero(ir::DType dtype, const void* element) {
  Value value = Value::Zero(Kind::kRankZero, dtype);
  std::memcpy(value.mutable_data(), element, ir::ByteSize(dtype));
  return value;
}

bool DropShare(Object* object) {
  // The only owner needs no atomic write.
  return object->shares.load(std::memory_order_acquire) == 1 ||
         object->shares.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

}  // namespace

// glibc keeps the pages of freed blocks unless they lie at the very end of its heap.
void ReturnFreePages() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

int64_t PhysicalMemory() {
  static const int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

template <typename Header>
Header* Heap::NewObject(Heap* heap, Kind kind, int64_t count, int64_t trailing_bytes) {
  const int64_t bytes = sizeof(Header) + trailing_bytes;
  int size_class = SizeClass(bytes);
  if (heap != nullptr && bytes >= kLeastSharedBytes) size_class = heap->ClassToTake(size_class);
  void* block = heap != nullptr ? heap->Take(size_class) : std::malloc(bytes);
  if (block == nullptr) return nullptr;
  auto* header = new (block) Header;
  header->kind = kind;
  header->size_class = size_class;
  header->count = count;
  header->heap = heap;
  return header;
}

TensorObject* Heap::NewTensor(Heap* heap, std::span<const int64_t> sizes, int64_t data_bytes) {
  auto* tensor = NewObject<TensorObject>(heap, Kind::kTensor, ElementCount(sizes),
                                         sizes.size_bytes() + data_bytes);
  if (tensor == nullptr) return nullptr;
  tensor->rank = sizes.size();
  tensor->data = std::ranges::copy(sizes, reinterpret_cast<int64_t*>(tensor + 1)).out;
  return tensor;
}

Value Heap::NewAggregate(Heap* heap, Kind kind, int64_t count) {
  auto* object = NewObject<Object>(heap, kind, count, count * sizeof(Value));
  CHECK(object != nullptr) << "out of memory";
  std::uninitialized_default_construct_n(reinterpret_cast<Value*>(object + 1), count);
  return Value(object);
}

// The tensors of a network shrink from layer to layer, so the later ones can all use the blocks of
// the first, which are in the cache and have no pages to fault in. If a class is asked for while
// smaller tensors hold its blocks, it stops sharing, so that they never hoard large blocks.
int Heap::ClassToTake(int size_class) {
  constexpr int kMostClassesUp = 4 * 8;  // Sixteen times the size.
  if (free_blocks_[size_class] != nullptr) return size_class;
  if (sharing_[size_class] == Sharing::kShared) sharing_[size_class] = Sharing::kMissed;
  const int last = std::min(size_class + kMostClassesUp, kSizeClasses - 1);
  // What a large block wastes must not bring a run near its limit.
  for (int larger = size_class + 1; larger <= last && kBlockBytes[larger] < limit_ / 16 - used_;
       ++larger) {
    if (free_blocks_[larger] == nullptr || sharing_[larger] == Sharing::kMissed) continue;
    sharing_[larger] = Sharing::kShared;
    return larger;
  }
  return size_class;
}

[[gnu::always_inline]] inline void* Heap::Take(int size_class) {
  const int64_t bytes = kBlockBytes[size_class];
  void* block = free_blocks_[size_class];
  if (block != nullptr) [[likely]] {
    std::memcpy(&free_blocks_[size_class], block, sizeof(void*));
    // A chain of closures takes more blocks in a row than the cache holds. Prefetching null would
    // walk the page tables, which takes longer than all the rest.
    if (void* next = free_blocks_[size_class]) __builtin_prefetch(next, /*rw=*/1);
    pooled_ -= bytes;
  } else if (block = TakeNew(bytes); block == nullptr) {
    return nullptr;
  }
  used_ += bytes;
  run_peak_ = std::max(run_peak_, used_);
  return block;
}

[[gnu::noinline]] void* Heap::TakeNew(int64_t bytes) {
  peak_ = std::max(peak_, used_ + bytes);
  if (pooled_ > 0 && used_ + bytes + pooled_ > std::min(limit_, MostBytesKept(peak_))) Trim();
  return TakeFromSystem(bytes);
}

void* Heap::TakeFromSystem(int64_t bytes) {
  void* block = std::malloc(bytes);
  if (block == nullptr) {
    Trim();
    block = std::malloc(bytes);
  }
  if (block == nullptr && bytes < kReserveBytes) {
    was_refused_ = true;
    std::free(std::exchange(reserve_, nullptr));
    block = std::malloc(bytes);
  }
  if (block != nullptr && bytes >= kHugePagesFrom) {
    const auto start = reinterpret_cast<uintptr_t>(block) & -uintptr_t{4096};
    madvise(reinterpret_cast<void*>(start), bytes, MADV_HUGEPAGE);
  }
  return block;
}

[[gnu::always_inline]] inline void Heap::Recycle(Object* object) {
  Heap* heap = object->heap;
  if (heap == nullptr) return std::free(object);
  const int size_class = object->size_class;
  heap->used_ -= kBlockBytes[size_class];
#ifdef __SANITIZE_ADDRESS__
  std::free(object);  // A pool would hide a use after free.
#else
  heap->pooled_ += kBlockBytes[size_class];
  std::memcpy(static_cast<void*>(object), &heap->free_blocks_[size_class], sizeof(void*));
  heap->free_blocks_[size_class] = object;
#endif
}

void Heap::Trim() {
  if (pooled_ == 0) return;
  for (void*& first : free_blocks_) {
    while (first != nullptr) {
      void* block = first;
      std::memcpy(&first, block, sizeof(void*));
      std::free(block);
    }
  }
  pooled_ = 0;
}

void Heap::AgePool() {
  small_runs_ = pooled_ > MostBytesKept(run_peak_) ? small_runs_ + 1 : 0;
  run_peak_ = 0;
  if (small_runs_ < kSmallRunsBeforeRelease) return;
  Trim();
  ReturnFreePages();
  peak_ = 0;
  small_runs_ = 0;
}

Heap::~Heap() {
  const bool was_large = pooled_ > kPoolAllowance;
  Trim();
  if (was_large) ReturnFreePages();
  std::free(reserve_);
}

void Heap::Reset(int64_t limit) {
  if (reserve_ == nullptr) reserve_ = std::malloc(kReserveBytes);
  was_refused_ = false;
  limit_ = limit;
  used_ = 0;
  AgePool();
  if (pooled_ > limit_) Trim();
}

absl::Status Heap::Exhausted(int64_t bytes) const {
  const std::string need = ReadableBytes(used_ + bytes);
  if (bytes <= available()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: the run needs ", need, ", which the system refused"));
  }
  return absl::ResourceExhaustedError(absl::StrCat("out of memory: the run needs at least ", need,
                                                   ", and max_memory is ", ReadableBytes(limit_)));
}

absl::StatusOr<Value> Heap::Tensor(ir::DType dtype, std::span<const int64_t> sizes) {
  if (sizes.empty()) return Value::Zero(Kind::kRankZero, dtype);
  const int64_t bytes = ElementCount(sizes) * ir::ByteSize(dtype);
  if (bytes > available() || was_refused_) return Exhausted(bytes);
  TensorObject* tensor = NewTensor(this, sizes, bytes + kAlignment);
  if (tensor == nullptr) return Exhausted(bytes);
  const auto* start = static_cast<const std::byte*>(tensor->data);
  tensor->data = start + (-reinterpret_cast<uintptr_t>(start) & (kAlignment - 1));
  return Value(tensor, dtype);
}

Heap::Form::Form(ir::DType dtype, std::span<const int64_t> sizes)
    : dtype(dtype), rank(sizes.size()), count(ElementCount(sizes)) {
  std::ranges::copy(sizes, this->sizes.begin());
  size_class = SizeClass(sizeof(TensorObject) + sizes.size_bytes() + count * ir::ByteSize(dtype));
}

Value Heap::Tensor(const Form& form) {
  void* const block = Take(form.size_class);
  CHECK(block != nullptr) << "out of memory";
  auto* const tensor =
      new (block) TensorObject{{1, Kind::kTensor, form.rank, form.size_class, form.count, this}};
  auto* const sizes = reinterpret_cast<int64_t*>(tensor + 1);
#pragma GCC unroll 4
  for (int axis = 0; axis < Form::kMostAxes; ++axis) {
    if (axis < form.rank) sizes[axis] = form.sizes[axis];
  }
  tensor->data = sizes + form.rank;
  return Value(tensor, form.dtype);
}

Value Heap::Deferred(ir::DType dtype, std::span<const int64_t> sizes, Value terms) {
  TensorObject* tensor = NewTensor(this, sizes, 0);
  CHECK(tensor != nullptr) << "out of memory";
  tensor->data = nullptr;
  tensor->is_borrowed = true;  // So that it is never unique, and no kernel writes over it.
  if (terms.is_shared()) {
    tensor->viewed = terms.object();
    terms.tag_ = 0;
  }
  return Value(tensor, dtype);
}

std::span<const Value> Heap::TermsOf(const Value& deferred) {
  const Object* terms = deferred.tensor().viewed;
  if (terms == nullptr) return {};
  return {reinterpret_cast<const Value*>(terms + 1), static_cast<size_t>(terms->count)};
}

void Heap::Resolve(const Value& deferred, const Value& dense) {
  TensorObject& tensor = deferred.tensor();
  if (tensor.viewed != nullptr) Value::Drop(tensor.viewed);
  tensor.data = dense.data();
  tensor.is_borrowed = false;
  tensor.viewed = dense.object();
  tensor.viewed->shares.fetch_add(1, std::memory_order_relaxed);
}

Value Heap::View(const Value& x, std::span<const int64_t> sizes, int64_t first) {
  if (x.is_deferred()) {
    Object* const terms = x.tensor().viewed;
    if (terms == nullptr) return Deferred(x.dtype(), sizes, Value());
    terms->shares.fetch_add(1, std::memory_order_relaxed);
    return Deferred(x.dtype(), sizes, Value(terms));
  }
  const std::byte* data = x.data() + first * ir::ByteSize(x.dtype());
  if (sizes.empty()) return RankZero(x.dtype(), data);
  const bool is_inline = !x.Is(Kind::kTensor);
  TensorObject* view = NewTensor(this, sizes, is_inline ? sizeof(int64_t) : 0);
  CHECK(view != nullptr) << "out of memory";
  if (is_inline) {
    std::memcpy(const_cast<void*>(view->data), x.data(), sizeof(int64_t));
  } else {
    view->data = data;
    view->is_borrowed = x.tensor().is_borrowed;
    view->viewed = x.tensor().viewed != nullptr ? x.tensor().viewed : x.object();
    view->viewed->shares.fetch_add(1, std::memory_order_relaxed);
  }
  return Value(view, x.dtype());
}

int64_t Heap::Capacity(const Value& tensor) {
  const Object* block =
      tensor.tensor().viewed != nullptr ? tensor.tensor().viewed : tensor.object();
  return reinterpret_cast<const std::byte*>(block) + kBlockBytes[block->size_class] - tensor.data();
}

absl::Status Heap::MakeUnique(Value& tensor) {
  if (tensor.is_unique()) return absl::OkStatus();
  HYPHA_ASSIGN_OR_RETURN(Value copy, Tensor(tensor.dtype(), tensor.sizes()));
  std::copy_n(tensor.data(), tensor.byte_size(), copy.mutable_data());
  tensor = std::move(copy);
  return absl::OkStatus();
}

Value Heap::Aggregate(Kind kind, int64_t count) { return NewAggregate(this, kind, count); }

Value Heap::Ints(std::span<const int64_t> numbers) {
  Value tuple = Aggregate(Kind::kTuple, numbers.size());
  std::ranges::transform(numbers, tuple.mutable_items().begin(), Value::Scalar<int64_t>);
  return tuple;
}

void Heap::Release(const Value& value) {
  // An object that belongs to no heap holds none that does, so the walk can stop at it.
  absl::InlinedVector<Object*, 8> pending;
  const auto release = [&](Object* object) {
    if (object == nullptr || object->heap == nullptr) return;
    object->heap = nullptr;
    pending.push_back(object);
  };
  if (value.is_shared()) release(value.object());
  while (!pending.empty()) {
    Object* object = pending.back();
    pending.pop_back();
    if (object->kind == Kind::kTensor) release(static_cast<TensorObject*>(object)->viewed);
    if (object->kind < Kind::kTuple) continue;
    for (const Value& item : std::span(reinterpret_cast<Value*>(object + 1), object->count)) {
      if (item.is_shared()) release(item.object());
    }
  }
}

void Value::Drop(Object* object) {
  if (!DropShare(object)) return;
  // Most objects that die hold no others.
  if (object->kind == Kind::kTensor) {
    const auto* tensor = static_cast<TensorObject*>(object);
    if (tensor->viewed == nullptr && !tensor->is_borrowed) return Heap::Recycle(object);
  } else if (object->count == 0) {
    return Heap::Recycle(object);
  }
  FreeWithParts(object);
}

[[gnu::noinline]] void Value::FreeWithParts(Object* object) {
  absl::InlinedVector<Object*, 8> pending;
  while (true) {
    if (object->kind == Kind::kTensor) {
      auto* tensor = static_cast<TensorObject*>(object);
      if (tensor->viewed != nullptr && DropShare(tensor->viewed)) pending.push_back(tensor->viewed);
      tensor->owner.reset();
    } else if (object->kind >= Kind::kTuple) {
      for (const Value& item : std::span(reinterpret_cast<Value*>(object + 1), object->count)) {
        if (item.is_shared() && DropShare(item.object())) pending.push_back(item.object());
      }
    }
    Heap::Recycle(object);
    if (pending.empty()) return;
    object = pending.back();
    pending.pop_back();
  }
}

Value Value::Borrow(ir::DType dtype, std::span<const int64_t> sizes, const void* data,
                    std::shared_ptr<const void> owner) {
  if (sizes.empty()) return RankZero(dtype, data);
  TensorObject* tensor = Heap::NewTensor(nullptr, sizes, 0);
  CHECK(tensor != nullptr) << "out of memory";
  if (tensor->count > 0) tensor->data = data;  // That of an empty tensor may be null.
  tensor->owner = std::move(owner);
  tensor->is_borrowed = true;
  return Value(tensor, dtype);
}

Value Value::String(std::string_view text) {
  auto* object = Heap::NewObject<Object>(nullptr, Kind::kString, text.size(), text.size());
  CHECK(object != nullptr) << "out of memory";
  std::ranges::copy(text, reinterpret_cast<char*>(object + 1));
  return Value(object);
}

Value Value::Tuple(std::span<Value> items) {
  Heap* heap = nullptr;
  for (const Value& item : items) {
    if (heap == nullptr && item.is_shared()) heap = item.object()->heap;
  }
  Value tuple = Heap::NewAggregate(heap, Kind::kTuple, items.size());
  std::ranges::move(items, tuple.mutable_items().begin());
  return tuple;
}

}  // namespace hypha::backend
