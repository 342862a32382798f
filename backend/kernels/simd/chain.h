// The two forms of innermost element-wise work: a loop of one primitive, and a chain of several.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_CHAIN_H_
#define HYPHA_BACKEND_KERNELS_SIMD_CHAIN_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace hypha::backend {

// `out` may be one of the operands, and otherwise overlaps none. Gives false on an integer
// division by zero.
using Loop = bool (*)(void* out, int64_t count, const void* x, const void* y, const void* z);

// What a step does to the accumulator `a`, given its operand `b`. Each rounds as its primitive
// does.
enum class ChainOperation : uint8_t {
  kNone,
  kLoad,   // a = b
  kStore,  // b = a
  kAdd,
  kSub,
  kSubFrom,  // a = b - a
  kMul,
  kDiv,
  kDivInto,  // a = b / a
  kMaximum,
  kMinimum,
  // The rest have no operand.
  kReLU,
  kSquare,
  kNeg,
};

struct ChainStep {
  ChainOperation operation = ChainOperation::kNone;
  bool is_uniform = false;  // The operand is one element, which stands for all.
  int16_t operand = 0;
};

// Arithmetic on floats of one dtype, which keeps its running result in vector registers.
struct Chain {
  std::span<const ChainStep> steps;
  std::byte* const* operands = nullptr;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_CHAIN_H_
