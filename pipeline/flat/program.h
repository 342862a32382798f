// The form in which programs are transformed: first-order routines in single assignment, each with
// one type for every value and any number of parameters and results.
//
// Routines that can stand in for each other share a signature, and form a family: the arms of a
// branch, or the methods by which different kinds of closure answer one call. So every call knows
// exactly which routines it can reach, and no pass needs a flow analysis.

#ifndef HYPHA_PIPELINE_FLAT_PROGRAM_H_
#define HYPHA_PIPELINE_FLAT_PROGRAM_H_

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
#include "ops/registry.h"

namespace hypha::pipeline::flat {

using abstract::Kind;
using abstract::Value;

using RoutineId = int32_t;
using FamilyId = int32_t;
using ClosureKindId = int32_t;

inline constexpr int32_t kNone = -1;

// A variable of one routine, or a constant that its type gives whole: a literal, a weight, a key,
// or the empty env. In a type, every function is the empty set.
struct Atom {
  Value type;
  int32_t variable = kNone;

  explicit operator bool() const { return static_cast<bool>(type); }
  bool is_constant() const { return variable == kNone; }
  friend bool operator==(const Atom&, const Atom&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Atom& atom) {
    return H::combine(std::move(state), atom.type, atom.variable);
  }
};

using Atoms = absl::InlinedVector<Atom, 2>;

enum class Op : uint8_t {
  kPrimitive,
  kCall,     // Of routine `target`.
  kBranch,   // To the member of family `target` that the first operand picks.
  kInvoke,   // Of the method in family `target` of the first operand, a closure.
  kClosure,  // Of kind `target`.
  // Calls the routine that family `target` is the pullback of, and also gives a closure that has
  // that method. The gradient transform replaces it.
  kDifferentiate,
  kExternal,  // Calls bodiless graph `target` or, when there is none, the first operand.
};

struct Statement {
  Op op = Op::kPrimitive;
  bool is_checked = false;  // Its type is a claim that the run must check.
  bool is_sum = false;      // An Add of sensitivities, for which the sign of zero does not matter.
  int32_t target = kNone;
  ir::Location location;

  const ops::Primitive* primitive = nullptr;
  Atoms operands;
  absl::InlinedVector<Atom, 1> results;

  bool is_transfer() const {
    return op != Op::kPrimitive && op != Op::kClosure && op != Op::kExternal;
  }
};

struct Code {
  std::vector<Atom> parameters;  // A method's captures, then the family's parameters.
  std::vector<Statement> statements;
  std::vector<Atom> results;
  std::vector<ir::NodeId> origins;  // By variable: the source node whose name it takes, or none.

  int32_t variable_count() const { return static_cast<int32_t>(origins.size()); }
};

struct Routine {
  std::string name;
  ir::Location location;
  FamilyId family = kNone;
  ClosureKindId closure_kind = kNone;  // Of a method.
  Code code;
};

enum class Selection : uint8_t {
  kDirect,
  kSwitch,  // By a condition: the first member when it holds.
  kLayer,   // By an index.
  kMethod,
};

struct Family {
  Selection selection = Selection::kDirect;
  std::vector<Value> parameters;
  std::vector<Value> results;
  std::vector<RoutineId> members;
  bool awaits_expansion = false;  // A pullback that has no member yet.
  RoutineId pullback_of = kNone;
  std::vector<ir::GraphId> differentiated;  // Of a pullback: the graphs that an error names.
};

struct Capture {
  Value type;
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

struct Program {
  Program(const ir::Module& source, std::span<const ir::Weight> weights,
          const ops::Registry& registry, abstract::Lattice& lattice, int32_t key_count)
      : source(source),
        weights(weights),
        registry(registry),
        known(registry),
        lattice(lattice),
        key_count(key_count) {}

  FamilyId AddFamily(Selection selection, std::vector<Value> parameters,
                     std::vector<Value> results);
  // Adds a member with no code yet.
  RoutineId AddRoutine(std::string name, ir::Location location, FamilyId family,
                       ClosureKindId closure_kind = kNone);
  ClosureKindId AddClosureKind(std::span<const Value> captures);

  int CaptureCount(RoutineId routine) const;
  // The family whose signature a transfer follows, and where its arguments start.
  FamilyId FamilyOf(const Statement& transfer) const;
  int FirstArgument(const Statement& transfer) const;
  // Calls `visit` with each routine that a statement can enter.
  template <typename Visit>
  void ForEachCallee(const Statement& statement, Visit visit) const {
    if (statement.op == Op::kCall) visit(statement.target);
    if (statement.op == Op::kDifferentiate) visit(families[statement.target].pullback_of);
    if (statement.op != Op::kBranch && statement.op != Op::kInvoke) return;
    for (const RoutineId member : families[statement.target].members) visit(member);
  }
  // For each routine, those that can enter it.
  std::vector<std::vector<RoutineId>> Callers() const;
  bool HasUnexpandedGradient() const;
  size_t StatementCount() const;

  const ir::Module& source;
  std::span<const ir::Weight> weights;
  const ops::Registry& registry;
  const KnownPrimitives known;
  abstract::Lattice& lattice;
  int32_t key_count;

  std::deque<Routine> routines;  // The first is the entry. One that is dead has no code.
  std::deque<Family> families;
  std::deque<ClosureKind> closure_kinds;
  std::deque<ops::Primitive> stand_ins;  // For primitives that have no rule.
};

inline constexpr RoutineId kEntry = 0;

std::vector<Value> TypesOf(std::span<const Atom> atoms);

// Checks that variables are defined and that calls fit their signatures.
void Verify(const Program& program);

}  // namespace hypha::pipeline::flat

#endif  // HYPHA_PIPELINE_FLAT_PROGRAM_H_
