// The form in which programs are transformed: first-order functions in single assignment, each with
// one type for every value and any number of parameters and results.
//
// Functions that can stand in for each other share a signature, and form a callee set: the arms of
// a branch, or the methods by which different kinds of closure answer one call. So every call knows
// exactly which functions it can reach, and no pass needs a flow analysis.

#ifndef HYPHA_PIPELINE_SSA_MODULE_H_
#define HYPHA_PIPELINE_SSA_MODULE_H_

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "abstract/lattice.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::ssa {

using abstract::Kind;
using Type = abstract::Value;

using FunctionId = int32_t;
using CalleeSetId = int32_t;
using ClosureKindId = int32_t;

inline constexpr int32_t kNone = -1;

// A variable of one function, or a constant that its type gives whole: a literal, a weight, a key,
// or the empty env. In a type, every function is the empty set.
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

enum class Opcode : uint8_t {
  kPrimitive,
  kCall,     // Of function `target`.
  kBranch,   // To the member of callee set `target` that the first operand picks.
  kInvoke,   // Of the method in callee set `target` of the first operand, a closure.
  kClosure,  // Of kind `target`.
  // Calls the function that callee set `target` is the pullback of, and also gives a closure that
  // has that method. The gradient transform replaces it.
  kDifferentiate,
  kExternal,  // Calls bodiless graph `target` or, when there is none, the first operand.
};

struct Instruction {
  Opcode opcode = Opcode::kPrimitive;
  bool is_checked = false;  // Its type is a claim that the run must check.
  bool is_sum = false;      // An Add of sensitivities, for which the sign of zero does not matter.
  int32_t target = kNone;
  ir::Location location;

  const ops::Primitive* primitive = nullptr;
  Operands operands;
  absl::InlinedVector<Operand, 1> results;

  bool is_call() const {
    return opcode != Opcode::kPrimitive && opcode != Opcode::kClosure &&
           opcode != Opcode::kExternal;
  }
};

struct Block {
  std::vector<Operand> parameters;  // A method's captures, then the callee set's parameters.
  std::vector<Instruction> instructions;
  std::vector<Operand> results;
  std::vector<ir::NodeId> origins;  // By variable: the source node whose name it takes, or none.

  int32_t variable_count() const { return static_cast<int32_t>(origins.size()); }
};

struct Function {
  std::string name;
  ir::Location location;
  CalleeSetId callee_set = kNone;
  ClosureKindId closure_kind = kNone;  // Of a method.
  Block block;
};

enum class Selection : uint8_t {
  kDirect,
  kSwitch,  // By a condition: the first member when it holds.
  kLayer,   // By an index.
  kMethod,
};

struct CalleeSet {
  Selection selection = Selection::kDirect;
  std::vector<Type> parameters;
  std::vector<Type> results;
  std::vector<FunctionId> members;
  bool awaits_expansion = false;  // A pullback that has no member yet.
  FunctionId pullback_of = kNone;
  std::vector<ir::GraphId> differentiated;  // Of a pullback: the graphs that an error names.
};

struct Capture {
  Type type;
  int32_t key;  // Of its entry in the env that is the closure's sensitivity.
};

struct ClosureKind {
  std::vector<Capture> captures;
};

// The primitives that passes know by name.
struct KnownPrimitives {
  explicit KnownPrimitives(const ops::Registry& registry);

  const ops::Primitive *add, *env_add, *env_get, *env_has, *env_of, *env_set, *get_item,
      *get_origin, *identity, *load, *make_ref, *make_tuple, *mul, *new_env, *ones_like, *pick,
      *stop_gradient, *zeros_like;
};

struct Module {
  Module(const ir::Module& source, std::span<const ir::Weight> weights,
         const ops::Registry& registry, abstract::Lattice& lattice, int32_t key_count)
      : source(source),
        weights(weights),
        registry(registry),
        known(registry),
        lattice(lattice),
        key_count(key_count) {}

  CalleeSetId AddCalleeSet(Selection selection, std::vector<Type> parameters,
                           std::vector<Type> results);
  // Adds a member with no code yet.
  FunctionId AddFunction(std::string name, ir::Location location, CalleeSetId callee_set,
                         ClosureKindId closure_kind = kNone);
  ClosureKindId AddClosureKind(std::span<const Type> captures);

  int CaptureCount(FunctionId function) const;
  // The callee set whose signature a call follows, and where its arguments start.
  CalleeSetId CalleeSetOf(const Instruction& call) const;
  int FirstArgument(const Instruction& call) const;
  // Calls `visit` with each function that an instruction can enter.
  template <typename Visit>
  void ForEachCallee(const Instruction& instruction, Visit visit) const {
    if (instruction.opcode == Opcode::kCall) visit(instruction.target);
    if (instruction.opcode == Opcode::kDifferentiate)
      visit(callee_sets[instruction.target].pullback_of);
    if (instruction.opcode != Opcode::kBranch && instruction.opcode != Opcode::kInvoke) return;
    for (const FunctionId member : callee_sets[instruction.target].members) visit(member);
  }
  // For each function, those that can enter it.
  std::vector<std::vector<FunctionId>> Callers() const;
  bool HasUnexpandedGradient() const;
  size_t InstructionCount() const;

  const ir::Module& source;
  std::span<const ir::Weight> weights;
  const ops::Registry& registry;
  const KnownPrimitives known;
  abstract::Lattice& lattice;
  int32_t key_count;

  std::deque<Function> functions;  // The first is the entry. One that is dead has no code.
  std::deque<CalleeSet> callee_sets;
  std::deque<ClosureKind> closure_kinds;
  std::deque<ops::Primitive> stand_ins;  // For primitives that have no rule.
};

inline constexpr FunctionId kEntry = 0;

std::vector<Type> TypesOf(std::span<const Operand> values);

// Checks that variables are defined and that calls fit their signatures.
void Verify(const Module& module);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_MODULE_H_
