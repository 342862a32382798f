// The stacks of the virtual machine. Their memory comes from malloc, and is charged to the Heap.

#ifndef HYPHA_BACKEND_VM_STACK_H_
#define HYPHA_BACKEND_VM_STACK_H_

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/status/status.h"
#include "backend/runtime/heap.h"

namespace hypha::backend::vm {

// Memory that starts as zeros, grows in place where the system can, and counts against the limit.
template <typename T>
class Stack {
 public:
  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() {
    std::destroy(begin_, end_);
    std::free(begin_);
  }

  T* begin() const { return begin_; }
  T* end() const { return end_; }

  // Makes room for `count` entries from `top` on, and moves `top` with them.
  absl::Status Grow(T*& top, int64_t count, Heap& heap) {
    const int64_t position = top - begin_;
    const int64_t size = end_ - begin_;
    // Most runs are short, and the system hands out a small first block soonest.
    const int64_t grown = position + count + (size == 0 ? 8 : size / 4 + 64);
    const int64_t bytes = (grown - size) * sizeof(T);
    void* memory = bytes <= heap.available()
                       ? std::realloc(static_cast<void*>(begin_), grown * sizeof(T))
                       : nullptr;
    if (memory == nullptr) return heap.Exhausted(bytes);
    heap.Charge(bytes);
    begin_ = static_cast<T*>(memory);
    end_ = begin_ + grown;
    top = begin_ + position;
    std::uninitialized_value_construct(begin_ + size, end_);
    return absl::OkStatus();
  }

 private:
  T* begin_ = nullptr;
  T* end_ = nullptr;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_STACK_H_
