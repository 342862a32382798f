#include "backend/vm/native/native_loop.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "backend/vm/code.h"
#include "backend/vm/native/x86_compiler.h"

namespace hypha::backend::vm {
namespace {

#ifdef __x86_64__
constexpr bool kCanRunX86 = true;
#else
constexpr bool kCanRunX86 = false;
#endif

// Each loop takes a mapping, of which a process may have only so many.
constexpr int kMostLoops = 512;

}  // namespace

std::unique_ptr<NativeLoop> NativeLoop::Compile(const Code& code, const Instruction* start) {
  NativeCode native = kCanRunX86 ? x86::Compile(code, start) : NativeCode();
  const size_t size = native.bytes.size();
  if (size == 0) return nullptr;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  std::ranges::copy(native.bytes, static_cast<uint8_t*>(memory));
  std::unique_ptr<NativeLoop> loop(new NativeLoop(std::move(native), memory));
  // The memory is never writable and executable at once.
  return mprotect(memory, size, PROT_READ | PROT_EXEC) == 0 ? std::move(loop) : nullptr;
}

NativeLoop::~NativeLoop() { munmap(memory_, code_.bytes.size()); }

void NativeLoops::Compile(const Code& code, int32_t instruction) {
  was_tried_.resize(code.instructions.size());
  if (was_tried_[instruction] || count_ == kMostLoops) return;
  was_tried_[instruction] = true;
  std::unique_ptr<NativeLoop> loop = NativeLoop::Compile(code, &code.instructions[instruction]);
  if (loop == nullptr) return;
  loops_.resize(code.instructions.size());
  loops_[instruction] = std::move(loop);
  ++count_;
}

}  // namespace hypha::backend::vm
