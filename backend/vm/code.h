// The instructions of the virtual machine, and the tables that they point into.
//
// Each graph has a frame of registers, with its arguments in the first ones. A register that is
// not live holds no share of anything, so it can be written without a look at what was there.

#ifndef HYPHA_BACKEND_VM_CODE_H_
#define HYPHA_BACKEND_VM_CODE_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {

// Where a value lies: its offset in bytes, with these flags in the low bits.
using Slot = int32_t;
inline constexpr Slot kInConstants = 1;
inline constexpr Slot kInWeights = 2;
inline constexpr Slot kLastUse = 4;  // The instruction takes the value out of its register.
inline constexpr Slot kSlotBytes = sizeof(Value);

constexpr Slot SlotAt(int64_t index, Slot flags = 0) {
  return static_cast<Slot>(index * kSlotBytes) | flags;
}
constexpr int32_t IndexOf(Slot slot) { return slot / kSlotBytes; }
constexpr bool IsRegister(Slot slot) { return (slot & (kInConstants | kInWeights)) == 0; }

// The typed ones come in the order i64, f32, f64, and work on scalars and rank-0 tensors.
enum class Opcode : uint8_t {
  // out = a OP b
  kAddI64,
  kAddF32,
  kAddF64,
  kSubI64,
  kSubF32,
  kSubF64,
  kMulI64,
  kMulF32,
  kMulF64,
  // out = a * b + c, rounded twice
  kMulAddI64,
  kMulAddF32,
  kMulAddF64,
  kDivF32,
  kDivF64,
  kLoop,  // out = loops[table](a, b, c)

  // Go to `out` if a OP b, and otherwise to `c`.
  kIfLessI64,
  kIfLessF32,
  kIfLessF64,
  kIfLessEqualI64,
  kIfLessEqualF32,
  kIfLessEqualF64,
  kIfEqualI64,
  kIfEqualF32,
  kIfEqualF64,
  kIf,    // The same, if the bool `a` is true.
  kJump,  // To `out`.

  // The callee's frame starts at register `a`. It leaves its result there or, if `b` is not
  // kWhole, the `b` items of its result. Calls with one `tag` other than 0 are followed by the
  // same checks and then a return, so one made directly under another is a tail call.
  kCall,          // Of the code at `out`, which is the graph `table`.
  kCallFunction,  // Of the function that follows `c` arguments.
  kJumpFunction,  // The same as a tail call.
  kReturn,        // `a`
  kReturnItems,   // The tuple of the first `c` registers.
  kHalt,

  kMove,         // out = a, which is a register at its last use
  kCopy,         // out = a
  kDrop,         // Of register `a`.
  kLoad,         // out = what `a` reads as
  kItem,         // out = item `table` of the tuple `a`
  kLiteral,      // out = the module's literal `table`
  kPack,         // out = a value of kind `tag`, made of the inputs of sites[table]
  kBuiltin,      // out = sites[table]
  kGroup,        // out = sites[table]
  kCheck,        // That `a` fits the annotation of the node `table`.
  kCheckResult,  // That `a` fits the result annotation of the graph `table`.
};

inline constexpr int32_t kWhole = -1;

struct Instruction {
  Opcode opcode = Opcode::kHalt;
  uint16_t tag = 0;  // The kind and dtype of `out`.
  int32_t table = 0;
  int32_t out = 0;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
};

constexpr uint16_t TagOf(Kind kind, ir::DType dtype = ir::DType::kBool) {
  return static_cast<uint16_t>(static_cast<int>(kind) | static_cast<int>(dtype) << 8);
}

// What can run a primitive. All are null for a name that the registry does not have.
struct Callee {
  const ops::Primitive* primitive = nullptr;
  const Builtin* builtin = nullptr;
  const Elementwise* elementwise = nullptr;
  const Kernel* kernel = nullptr;
};

// A call of a primitive with any number of inputs.
struct Site {
  const Callee* callee = nullptr;  // Of a builtin.
  const FusedGroup* group = nullptr;
  int32_t first_input = 0;  // In Code::inputs.
  int32_t input_count = 0;
  int32_t first_step = 0;  // In Code::step_nodes.
  uint32_t expiring = 0;
  bool is_fixed = false;
};

struct ScalarLoop {
  Loop loop;
  ir::NodeId node;
};

// A run starts at the first instruction, which calls the entry.
inline constexpr int kReturnFirstRegister = 2;  // An instruction that does just that.

struct Code {
  const ir::Module* module = nullptr;
  std::vector<Instruction> instructions;
  std::vector<ir::Location> locations;  // Parallel to `instructions`.
  std::vector<int32_t> graph_starts;    // By graph; unset for those that are never named.
  int32_t largest_frame = 1;            // In registers.

  std::vector<Value> constants;
  std::vector<Callee> callees;  // By the module's primitives.
  std::vector<ScalarLoop> loops;
  std::vector<Site> sites;
  std::vector<Slot> inputs;
  std::vector<ir::NodeId> step_nodes;
  std::deque<FusedGroup> groups;  // Distinct, so that sites share their plans.
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_CODE_H_
