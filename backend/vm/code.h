// Defines the instructions of the virtual machine, and the tables that they point into. Each
// function has a frame of registers, with its arguments in the first ones. A register that is not
// live holds no reference to an object, so it can be overwritten without releasing anything.

#ifndef HYPHA_BACKEND_VM_CODE_H_
#define HYPHA_BACKEND_VM_CODE_H_

#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/native/policy.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/module.h"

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

// The order matters: the assembler and native/ test for ranges of opcodes, and printer.cc has a
// table in this order. Typed ones come as i64, f32, f64, and work on scalars and rank-0 tensors.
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
  kLoop,    // out = loops[table](a, b, c)
  kAssert,  // That the bool `a` is true, or else fail with failures[table].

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

  // The callee's frame starts at register `a`, and it leaves its results there. Calls that have the
  // same `tag`, other than 0, are followed by the same checks and then by a return. When one such
  // call is made directly under another, it can thus be a tail call.
  kCall,  // Of the code at `out`, which is the function `table`.
  // Of method number `table` of the closure that follows `c` arguments. That is a member of the
  // callee set `b`, if there is one.
  kInvoke,
  kTailInvoke,   // The same as a tail call.
  kReturn,       // Of the one result `a`.
  kReturnFrame,  // Of the results that lie in the registers up to number `c`.
  kHalt,

  kMove,     // out = a, which is a register at its last use
  kCopy,     // out = a
  kDrop,     // Of register `a`.
  kLoad,     // out = what `a` reads as
  kItem,     // out = item `table` of the tuple `a`
  kStandIn,  // out = `a` or, if that is large, deferred zeros of its type
  kZeros,    // out = deferred zeros of the type of literals[table]
  kLiteral,  // out = literals[table]
  kRecall,   // out = the result of memos[table], which is run unless that has been kept
  kZerosOf,  // out = zeros of the shape `a` and the dtype in `tag`, deferred if they are many
  kSize,     // out = size `table` of the tensor `a`
  kPack,     // out = a value of kind `tag`, made of the inputs of sites[table]
  kBuiltin,  // out = sites[table]
  kPush,     // out = the site's stack, with its other inputs on top. See ssa/tape.h.
  kPop,      // out = the site's stack, and the `c` registers after it = what was on top
  // The inputs of these three sites are a tensor, a number unless it is read, and the indices.
  kGetElement,  // out = the element
  kSetElement,  // out = the tensor, with the element set
  kAddElement,  // out = the tensor, a sensitivity, with the number added to the element
  kRecord,      // out = the site's vector, with its numbers stored
  kRecorded,    // out = the number in the site's vector at its cursor and offset
  kSelect,      // out = the site's third input if its first two compare so, or else its fourth
  kGroup,       // out = sites[table], which is number `a` among the sites of groups
  kCheck,       // That `a` fits checks[table].
  kRequire,     // That the named sizes meet conditions[table].
  kFail,        // With failures[table].
};

constexpr bool IsBranch(Opcode opcode) {
  return opcode >= Opcode::kIfLessI64 && opcode <= Opcode::kIf;
}

// How many jumps, calls and returns pass between checks of the run's limits. Each check also takes
// a sample for NativeLoops. The number is a prime, so that samples fall on each jump of a loop.
inline constexpr int kJumpsBetweenChecks = 1021;

struct Instruction {
  Opcode opcode = Opcode::kHalt;
  uint16_t tag = 0;  // The kind and dtype of `out`. For a call, see kCall.
  int32_t table = 0;
  int32_t out = 0;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
};

constexpr uint16_t TagOf(Kind kind, ir::DType dtype = ir::DType::kBool) {
  return static_cast<uint16_t>(static_cast<int>(kind) | static_cast<int>(dtype) << 8);
}

// Says how a primitive is run. At most one of the last three fields is set.
struct Callee {
  const ops::Primitive* primitive = nullptr;
  const Builtin* builtin = nullptr;
  const Elementwise* elementwise = nullptr;
  const Kernel* kernel = nullptr;
};

// A call of a primitive with any number of inputs.
struct Site {
  const Callee* callee = nullptr;  // Of a builtin, or of an access to an element.
  const FusedGroup* group = nullptr;
  int32_t first_input = 0;  // In Code::inputs.
  int32_t input_count = 0;
  int32_t first_step = 0;  // In Code::steps.
  uint32_t expiring = 0;   // A bit for each input that the result may overwrite if it is unique.
  Opcode comparison = Opcode::kIf;  // Of a kSelect: the branch that would make it.
  bool is_fixed = false;  // Every call has the same types and options, and so the same plan.
  bool is_sum = false;    // One Add of sensitivities, which may be deferred.
  bool is_term = false;   // Only such a sum uses its result.
};

struct ScalarLoop {
  Loop loop;
  const ssa::Instruction* origin;
  std::string_view primitive;  // "Cast" for any conversion.
  ir::DType dtype;             // Of the last operand, as the loop takes it.
  uint8_t operand_count = 1;
};

// A memoized function.
struct Memo {
  int32_t start = 0;             // Of the instructions that call it and halt.
  std::vector<int32_t> weights;  // Those that it reads.
  // Its result, an f32 vector, only saves time. Until that can be kept, an empty one stands for it.
  bool is_optional = false;
};

// A run starts at the first instruction, which calls the entry.
//
// A closure is a kGraph value whose id is where its methods start in `methods`. If it captures
// anything, it is a kClosure of that value and the captures.
struct Code {
  std::span<const Slot> InputsOf(const Site& site) const {
    return std::span(inputs).subspan(site.first_input, site.input_count);
  }

  const ssa::Module* module = nullptr;
  std::vector<Instruction> instructions;
  std::vector<ssa::Position> positions;  // Parallel to `instructions`.
  std::vector<int32_t> function_starts;  // By function.
  std::vector<ssa::FunctionId> methods;  // None in a slot that no call of this closure uses.
  std::vector<int32_t> method_starts;    // By kind of closure.
  int32_t largest_frame = 1;             // In registers.
  EntrySignature signature;
  DeferralPolicy deferral;
  NativePolicy native;

  std::vector<Value> constants;
  std::vector<const ir::Literal*> literals;  // Those that are not expanded before a run.
  absl::node_hash_map<const ops::Primitive*, Callee> callees;
  std::vector<Memo> memos;
  std::vector<ScalarLoop> loops;
  std::vector<Site> sites;
  int32_t group_site_count = 0;
  std::vector<Slot> inputs;
  std::vector<const ssa::Instruction*> steps;  // What each step of each site's group comes from.
  std::deque<FusedGroup> groups;               // Distinct, so that sites share their plans.
  std::vector<TypedName> checks;
  std::vector<ir::SizeCondition> conditions;
  std::vector<absl::Status> failures;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_CODE_H_
