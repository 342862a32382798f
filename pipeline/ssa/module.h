// The form that passes work on and that the backend reads: first-order functions in static single
// assignment, with one type for every value and any number of parameters and results.
//
// A function is one block of instructions. Control flow is calls: a branch calls one of several
// functions, and a loop is a tail call. Functions that can stand in for each other share a
// signature and form a callee set, such as the arms of a branch. Every call thus knows exactly
// which functions it can reach, and no pass needs a flow analysis.
//
// Write code with builder.h, check it with verifier.h, and show or read it with the files
// in text/. docs/architecture.md has an example.

#ifndef HYPHA_PIPELINE_SSA_MODULE_H_
#define HYPHA_PIPELINE_SSA_MODULE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "abstract/lattice.h"
#include "abstract/stable_vector.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/position.h"
#include "pipeline/ssa/rows.h"

namespace hypha::ssa {

using abstract::Kind;
using ops::PrimitiveId;
using Type = abstract::Value;

using FunctionId = int32_t;
using CalleeSetId = int32_t;
using ClosureKindId = int32_t;

// A variable of one function, or a constant that its type gives whole: a literal, a weight, a key,
// or the empty env. A type says of a closure only that it is one.
struct Operand {
  Type type;
  int32_t variable = kNone;

  explicit operator bool() const { return static_cast<bool>(type); }
  bool is_constant() const { return variable == kNone; }
  friend bool operator==(const Operand&, const Operand&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Operand& value) {
    return H::combine(std::move(state), value.type, value.variable);
  }
};

using Operands = absl::InlinedVector<Operand, 2>;
using Types = absl::InlinedVector<Type, 3>;

enum class Opcode : uint8_t {
  kPrimitive,
  // Gives its operand the narrower type of its result, and fails if the value does not have that
  // type. `target` is the name by which the error calls the value, or none.
  kCheck,
  kCall,     // Calls the function `target`.
  kBranch,   // Calls the member of the callee set `target` that the first operand selects.
  kInvoke,   // Calls the method that the first operand, a closure, has in the callee set `target`.
  kClosure,  // Makes a closure of the kind `target`, which captures the operands.
  // Calls a function that a transform has yet to write. The callee set `target` says which in its
  // `pending`. Expanding it leaves a kCall.
  kTransform,
  kExternal,  // Calls Module::externals[target] or, when there is none, the first operand.
};

// How an instruction joins the next one in a fused group, which a backend may run as one loop. The
// last instruction of a group has `kNone`, and only its result is used outside the group.
enum class Fusion : uint8_t {
  kNone,
  kWithNext,
  // A kernel that adds its result to another value as it goes. The sum follows it, after a
  // multiplication by a constant if there is one.
  kAccumulates,
  // The first product of attention. See passes/fuse_attention.h.
  kAttends,
};

struct Instruction {
  Opcode opcode = Opcode::kPrimitive;
  // Analysis could not prove that it succeeds. It must then run even if its results are unused,
  // since other code may have been folded in the belief that it did succeed.
  bool may_fail = false;
  bool is_sum = false;  // An Add of sensitivities, for which the sign of zero does not matter.
  Fusion fusion = Fusion::kNone;
  int32_t target = kNone;
  Position position;

  const ops::Primitive* primitive = nullptr;
  Operands operands;
  absl::InlinedVector<Operand, 1> results;

  bool Calls(PrimitiveId id) const { return primitive != nullptr && primitive->id == id; }
  // The same by name, which never means an embedder's primitive or one that has no rule.
  bool Calls(std::string_view name) const {
    return primitive != nullptr && primitive->name == name && !primitive->is_custom &&
           primitive->infer != nullptr;
  }
  // Whether it enters a function of the module.
  bool is_call() const {
    return opcode == Opcode::kCall || opcode == Opcode::kBranch || opcode == Opcode::kInvoke ||
           opcode == Opcode::kTransform;
  }
  bool targets_callee_set() const { return is_call() && opcode != Opcode::kCall; }
  // Whether it may change anything itself, leaving aside the functions that it calls.
  bool has_effect() const {
    return opcode == Opcode::kExternal ||
           (primitive != nullptr && primitive->effect == ops::Effect::kWrites);
  }
  // Whether it matters how often it runs. An assertion has an effect, but only ever stops the run.
  bool is_observable() const {
    return has_effect() && !Calls(PrimitiveId::kAssert) && !Calls(PrimitiveId::kRequires);
  }
};

// Most functions are the arms of branches and have a few values, so the short lists here and below
// are kept inline. That saves most of the allocations of a large program.
struct Block {
  // A method's captures come first, and then the parameters of the callee set.
  absl::InlinedVector<Operand, 3> parameters;
  std::vector<Instruction> instructions;
  Operands results;
  absl::InlinedVector<NameId, 6> names;  // By variable. A variable need not have one.
  bool is_simplified = false;            // Whether a Builder wrote it.

  int32_t variable_count() const { return static_cast<int32_t>(names.size()); }
  // For each variable, how often it is an operand or a result of the block.
  std::vector<int32_t> CountUses() const;
};

struct Function {
  std::string name;
  ir::Location location;
  CalleeSetId callee_set = kNone;
  ClosureKindId closure_kind = kNone;  // Of a method.
  // Inlining the function would let a gradient share the values that it should compute again.
  bool is_checkpoint = false;
  // It takes nothing, and its one result depends only on weights that the program never writes. A
  // backend may keep that result for as long as those weights stay the same.
  bool is_memoized = false;
  Block block;

  // A function that a pass has removed keeps its id until passes/renumber.h closes the gap.
  bool is_removed() const { return callee_set == kNone; }
  void PrefetchParts() const {
    abstract::Prefetch(block.instructions.data(), block.instructions.size());
  }
};

// How a call chooses among the members of a callee set.
enum class Selection : uint8_t {
  kDirect,  // There is only one.
  kSwitch,  // By a condition, which selects the first member when it holds.
  kLayer,   // By an index.
  kMethod,  // By the kind of a closure.
};

// What a kTransform instruction takes and gives, in terms of the function that is its subject.
enum class TransformKind : uint8_t {
  // Calls the subject, and also gives a closure: its pullback, a method in the callee set.
  kReverse,
  // Takes the subject's arguments, then a tangent for those at `positions`. Gives the subject's
  // results, then the tangent of each.
  kForward,
  // Takes the number of samples, then the subject's arguments. Those at `positions`, and the
  // results, have one more axis in front, which counts the samples.
  kVmap,
  // Calls the subject. A gradient calls it again, instead of keeping its intermediate values.
  kCheckpoint,
  // Gives its last operands as they are, and the subject is their pullback. That takes some last
  // operands and then a seed for each differentiable result, and gives the sensitivities of the
  // operands at `positions`. The operands that it does not take have no gradient.
  kCustomGradient,
};

struct PendingTransform {
  TransformKind kind = TransformKind::kReverse;
  FunctionId subject = kNone;
  std::string subject_name;  // For errors: "@f", or "@f or @g". It may be empty.
  std::vector<int32_t> positions;

  // Whether the instruction passes its operands to the subject as they are. If it does not, the
  // callee set has the instruction's own signature.
  bool calls_subject() const {
    return kind == TransformKind::kReverse || kind == TransformKind::kCheckpoint;
  }
};

struct CalleeSet {
  Selection selection = Selection::kDirect;
  Types parameters;
  Types results;
  absl::InlinedVector<FunctionId, 4> members;  // Ascending.
  // Set while the set is the target of kTransform instructions.
  std::unique_ptr<PendingTransform> pending;
};

struct Capture {
  Type type;
  int32_t key;  // Of its entry in the env that is the closure's sensitivity.
};

struct ClosureKind {
  absl::InlinedVector<Capture, 2> captures;
};

// A parameter of the entry, as the source declares it.
struct Input {
  std::string name;
  ir::Location location;
  std::optional<ir::Literal> default_value;
};

// A graph of the source that has no body.
struct External {
  std::string name;
  ir::Location location;
  std::vector<std::string> parameters;
  ir::Annotation result;
};

// A recent answer of an inference rule. See inference.h.
struct Inferred {
  const ops::Primitive* primitive = nullptr;
  std::array<Type, 3> operands;
  Type result;
};

// A whole program in SSA form. It can outlive the analysis that it came from, because it shares the
// lattice that owns its types.
struct Module {
  Module(std::shared_ptr<const ir::Source> source, ops::Registry registry,
         std::shared_ptr<abstract::Lattice> shared_lattice)
      : source(std::move(source)),
        registry(std::move(registry)),
        shared_lattice(std::move(shared_lattice)) {}

  // A copy that may call the primitives of a larger registry. Requires that no transform is
  // pending.
  static std::shared_ptr<Module> Copy(std::shared_ptr<const Module> original,
                                      ops::Registry registry);

  CalleeSetId AddCalleeSet(Selection selection, absl::Span<const Type> parameters,
                           absl::Span<const Type> results);
  // Adds the target of kTransform instructions, for any transform but kReverse.
  CalleeSetId AddTransform(PendingTransform transform, absl::Span<const Type> parameters = {},
                           absl::Span<const Type> results = {});
  // Adds a member with no code yet.
  FunctionId AddFunction(std::string name, ir::Location location, CalleeSetId callee_set,
                         ClosureKindId closure_kind = kNone);
  // Adds a function that is only called directly, and takes its signature from its code.
  FunctionId AddFunction(std::string name, ir::Location location, Block block);
  ClosureKindId AddClosureKind(std::span<const Type> captures);
  NameId AddName(std::string name);
  // A primitive that has no rule. Nothing is known of it, so it may write any weight it is given.
  // `keywords` names its last operands, and becomes its list of parameters.
  const ops::Primitive* AddUnknownPrimitive(std::string name,
                                            std::span<const std::string> keywords = {});

  // The type of the constant that stands for a weight.
  Type ReferenceTo(ir::WeightId weight) const;
  int CaptureCount(FunctionId function) const;
  // The callee set whose signature a call follows, and where its arguments start.
  CalleeSetId CalleeSetOf(const Instruction& call) const;
  int FirstArgument(const Instruction& call) const;
  // Null unless the instruction is a kTransform of this kind.
  const PendingTransform* TransformOf(const Instruction& instruction, TransformKind kind) const;
  // Calls `visit` with each function that an instruction can enter.
  template <typename Visit>
  void ForEachCallee(const Instruction& instruction, Visit visit) const {
    if (instruction.opcode == Opcode::kCall) {
      visit(instruction.target);
    } else if (instruction.opcode == Opcode::kTransform) {
      visit(callee_sets[instruction.target].pending->subject);
    } else if (instruction.is_call()) {
      for (const FunctionId member : callee_sets[instruction.target].members) visit(member);
    }
  }
  // For each function, those that can enter it.
  Rows<FunctionId> Callers() const;
  // These functions and all that they can enter, each once.
  std::vector<FunctionId> ReachableFrom(std::span<const FunctionId> roots) const;
  // For each function, whether `test` holds of an instruction in it or in one that it can enter.
  std::vector<bool> FunctionsThatReach(absl::FunctionRef<bool(const Instruction&)> test) const;
  // For each weight, whether any function may write it.
  std::vector<bool> WrittenWeights() const;
  bool HasPendingTransform() const;
  size_t InstructionCount() const;
  // As functions.PrefetchAfter, for a walk that also reads the instructions' operands and results.
  void PrefetchOperandsAfter(FunctionId function) const;

  const std::shared_ptr<const ir::Source> source;
  const ops::Registry registry;
  const std::shared_ptr<abstract::Lattice> shared_lattice;
  abstract::Lattice& lattice = *shared_lattice;

  std::vector<ir::Weight> weights;
  std::vector<Input> inputs;
  std::vector<std::string> output_names;  // As in ir::Module.
  // The conditions on named sizes that the entry checks before anything else, as they are spelled.
  absl::flat_hash_set<std::string> requirements;
  int32_t key_count = 0;  // Keys are numbered densely, and those of weights come first.

  abstract::StableVector<Function> functions;  // The first is the entry.
  abstract::StableVector<CalleeSet> callee_sets;
  abstract::StableVector<ClosureKind> closure_kinds;
  std::vector<External> externals;
  std::deque<ops::Primitive> unknown_primitives;
  std::deque<std::string> names;
  CallStacks call_stacks;
  mutable std::array<Inferred, 64> inferred;  // By a hash of the primitive and the operands.
  std::shared_ptr<const Module> original;     // Of a copy, which calls its unknown primitives.
};

inline constexpr FunctionId kEntry = 0;

Types TypesOf(std::span<const Operand> values);

// A scalar or a tensor of rank 0.
inline bool IsNumber(Type type) { return type.is_numeric() && type.shape() == ir::Shape(); }
inline bool IsIndex(Type type) { return type.Is(Kind::kScalar) && type.dtype() == ir::DType::kI64; }

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_MODULE_H_
