#include "pipeline/flat/program.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "glog/logging.h"

namespace hypha::pipeline::flat {
namespace {

void VerifyFit(const Program& program, const Routine& routine, std::span<const Atom> atoms,
               std::span<const Value> types) {
  CHECK_EQ(atoms.size(), types.size()) << "in @" << routine.name;
  for (size_t i = 0; i < atoms.size(); ++i) {
    CHECK(program.lattice.Join(atoms[i].type, types[i]))
        << "in @" << routine.name << ": " << atoms[i].type.ToString() << " is passed for "
        << types[i].ToString();
  }
}

void VerifyRoutine(const Program& program, const Routine& routine) {
  std::vector<bool> is_defined(routine.code.variable_count());
  const auto define = [&](const Atom& atom) { is_defined[atom.variable] = true; };
  const auto use = [&](const Atom& atom) {
    CHECK(atom && (atom.is_constant() || is_defined[atom.variable])) << "in @" << routine.name;
  };
  std::ranges::for_each(routine.code.parameters, define);
  for (const Statement& statement : routine.code.statements) {
    std::ranges::for_each(statement.operands, use);
    std::ranges::for_each(statement.results, define);
    if (!statement.is_transfer()) continue;
    const Family& family = program.families[program.FamilyOf(statement)];
    VerifyFit(program, routine,
              std::span(statement.operands).subspan(program.FirstArgument(statement)),
              family.parameters);
    if (statement.op != Op::kDifferentiate) {
      VerifyFit(program, routine, statement.results, family.results);
    }
  }
  std::ranges::for_each(routine.code.results, use);
  VerifyFit(program, routine, routine.code.results, program.families[routine.family].results);
}

}  // namespace

KnownPrimitives::KnownPrimitives(const ops::Registry& registry)
    : add(registry.Find("Add")),
      env_add(registry.Find("EnvAdd")),
      env_get(registry.Find("EnvGetItem")),
      env_has(registry.Find("EnvHas")),
      env_of(registry.Find("EnvOf")),
      env_set(registry.Find("EnvSetItem")),
      get_item(registry.Find("TupleGetItem")),
      get_origin(registry.Find("GetRefOrigin")),
      identity(registry.Find("Identity")),
      load(registry.Find("Load")),
      make_ref(registry.Find("MakeRef")),
      make_tuple(registry.Find("MakeTuple")),
      mul(registry.Find("Mul")),
      new_env(registry.Find("NewEnv")),
      ones_like(registry.Find("OnesLike")),
      pick(registry.Find("Switch")),
      stop_gradient(registry.Find("StopGradient")),
      zeros_like(registry.Find("ZerosLike")) {}

FamilyId Program::AddFamily(Selection selection, std::vector<Value> parameters,
                            std::vector<Value> results) {
  families.push_back({selection, std::move(parameters), std::move(results)});
  return static_cast<FamilyId>(families.size()) - 1;
}

RoutineId Program::AddRoutine(std::string name, ir::Location location, FamilyId family,
                              ClosureKindId closure_kind) {
  const auto id = static_cast<RoutineId>(routines.size());
  routines.push_back({std::move(name), location, family, closure_kind});
  families[family].members.push_back(id);
  return id;
}

ClosureKindId Program::AddClosureKind(std::span<const Value> captures) {
  ClosureKind& kind = closure_kinds.emplace_back();
  kind.captures.reserve(captures.size());
  for (const Value type : captures) kind.captures.push_back({type, key_count++});
  return static_cast<ClosureKindId>(closure_kinds.size()) - 1;
}

int Program::CaptureCount(RoutineId routine) const {
  const ClosureKindId kind = routines[routine].closure_kind;
  return kind == kNone ? 0 : static_cast<int>(closure_kinds[kind].captures.size());
}

FamilyId Program::FamilyOf(const Statement& transfer) const {
  if (transfer.op == Op::kCall) return routines[transfer.target].family;
  if (transfer.op != Op::kDifferentiate) return transfer.target;
  return routines[families[transfer.target].pullback_of].family;
}

int Program::FirstArgument(const Statement& transfer) const {
  if (transfer.op == Op::kCall) return CaptureCount(transfer.target);
  return transfer.op == Op::kDifferentiate ? 0 : 1;
}

std::vector<std::vector<RoutineId>> Program::Callers() const {
  std::vector<std::vector<RoutineId>> callers(routines.size());
  for (RoutineId caller = 0; caller < std::ssize(routines); ++caller) {
    for (const Statement& statement : routines[caller].code.statements) {
      ForEachCallee(statement, [&](RoutineId callee) { callers[callee].push_back(caller); });
    }
  }
  return callers;
}

bool Program::HasUnexpandedGradient() const {
  return std::ranges::any_of(routines, [](const Routine& routine) {
    return std::ranges::count(routine.code.statements, Op::kDifferentiate, &Statement::op) > 0;
  });
}

size_t Program::StatementCount() const {
  size_t count = 0;
  for (const Routine& routine : routines) count += routine.code.statements.size();
  return count;
}

std::vector<Value> TypesOf(std::span<const Atom> atoms) {
  std::vector<Value> types;
  types.reserve(atoms.size());
  for (const Atom& atom : atoms) types.push_back(atom.type);
  return types;
}

void Verify(const Program& program) {
  for (const Family& family : program.families) {
    for (const RoutineId member : family.members) {
      const Routine& routine = program.routines[member];
      VerifyFit(program, routine,
                std::span(routine.code.parameters).subspan(program.CaptureCount(member)),
                family.parameters);
      VerifyRoutine(program, routine);
    }
  }
}

}  // namespace hypha::pipeline::flat
