#include "backend/vm/native/native_loop.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_compiler.h"
#include "glog/logging.h"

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

std::unique_ptr<NativeLoop> NativeLoop::Compile(const Code& code, std::span<SiteState> sites,
                                                const Instruction* start) {
  NativeCode native = kCanRunX86 ? x86::Compile(code, sites, start) : NativeCode();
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

void NativeLoops::StartRun() {
  if (++runs_ < patience_ || !is_stale_) return;
  const int64_t patience = 2 * patience_;
  *this = {};
  patience_ = patience;
}

void NativeLoops::Sample(const Code& code, std::span<SiteState> sites, int32_t instruction) {
  const int hot = code.native.compiles_everything ? 1 : 2;
  samples_.resize(code.instructions.size());
  if (samples_[instruction] == hot || ++samples_[instruction] < hot || count_ == kMostLoops) return;
  std::unique_ptr<NativeLoop> loop =
      NativeLoop::Compile(code, sites, &code.instructions[instruction]);
  if (loop == nullptr) return;
  VLOG(3) << "machine code from instruction " << instruction << ": "
          << absl::StrJoin(loop->code().bytes, "", [](std::string* text, uint8_t byte) {
               absl::StrAppend(text, absl::Hex(byte, absl::kZeroPad2));
             });
  loops_.resize(code.instructions.size());
  loops_[instruction] = std::move(loop);
  ++count_;
}

}  // namespace hypha::backend::vm
