// Reads and writes the registers of the virtual machine. A register that is written holds no
// reference to an object, so these skip the work of Value's own assignment.

#ifndef HYPHA_BACKEND_VM_REGISTERS_H_
#define HYPHA_BACKEND_VM_REGISTERS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backend/runtime/value.h"

namespace hypha::backend {

// Every write of a payload is of all its eight bytes, and no read spans both words: the processor
// then forwards each store to the load that follows it.
class Registers {
 public:
  static constexpr int kPayloadOffset = offsetof(Value, payload_);

  template <typename T>
  static T Read(const Value& from) {
    return from.Payload<T>();
  }
  static uint16_t TagOf(const Value& from) { return static_cast<uint16_t>(from.tag_); }
  static const void* Element(const Value& from) { return from.payload_; }

  template <typename T>
  static void Write(Value& to, uint16_t tag, T number) {
    static_assert(sizeof number == sizeof to.payload_);
    to.tag_ = tag;
    std::memcpy(to.payload_, &number, sizeof number);
  }
  static void Write(Value& to, uint16_t tag, float number) {
    using Pair = float __attribute__((vector_size(8)));
    Write(to, tag, Pair{number, 0});
  }

  // `to` may be `from`.
  static void Move(Value& to, Value& from) {
    const auto tag = static_cast<uint16_t>(from.tag_);
    from.tag_ = 0;
    Write(to, tag, Read<uint64_t>(from));
  }

  static void Copy(Value& to, const Value& from) {
    if (from.is_shared() && !ChangeOwnShares(*from.object(), 1))
      from.object()->shares.fetch_add(1, std::memory_order_relaxed);
    Write(to, static_cast<uint16_t>(from.tag_), Read<uint64_t>(from));
  }

  // The caller takes over the reference.
  static Object* GiveUp(Value value) {
    value.tag_ = 0;
    return value.object();
  }
  static void DropObject(Object* object) { Value::Drop(object); }
  // Frees an object whose items have all been moved out.
  static void DropEmptied(Object* object) {
    object->count = 0;
    Value::Drop(object);
  }

  static void Drop(Value& value) {
    if (!value.is_shared()) return;
    value.tag_ = 0;
    if (!ChangeOwnShares(*value.object(), -1)) Value::Drop(value.object());
  }

 private:
  // Between kernels, only this thread sees what belongs to the run's heap, so counting needs no
  // atomic step. It gives false for any other object, and for the last share.
  static bool ChangeOwnShares(Object& object, int change) {
    if (object.heap == nullptr) return false;
    const int32_t shares = object.shares.load(std::memory_order_relaxed) + change;
    if (shares == 0) return false;
    object.shares.store(shares, std::memory_order_relaxed);
    return true;
  }
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_VM_REGISTERS_H_
