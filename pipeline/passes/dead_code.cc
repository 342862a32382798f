#include "pipeline/passes/dead_code.h"

#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/passes/liveness.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::Op;

// Removes the dead items among those that start at `first`.
template <typename Items>
void KeepLive(Items& items, std::span<const char> is_live, size_t first = 0) {
  size_t kept = first;
  for (size_t i = first; i < items.size(); ++i) {
    if (i - first < is_live.size() && !is_live[i - first]) continue;
    if (kept != i) items[kept] = std::move(items[i]);
    ++kept;
  }
  items.erase(items.begin() + kept, items.end());
}

void PruneOperands(const flat::Program& program, const Liveness& live, flat::Statement& statement) {
  if (statement.op == Op::kClosure) KeepLive(statement.operands, live.captures[statement.target]);
  if (!statement.is_transfer()) return;
  const flat::FamilyId family = program.FamilyOf(statement);
  KeepLive(statement.operands, live.parameters[family], program.FirstArgument(statement));
  KeepLive(statement.results, live.results[family]);
  if (statement.op == Op::kCall && program.CaptureCount(statement.target) > 0) {
    KeepLive(statement.operands, live.captures[program.routines[statement.target].closure_kind]);
  }
}

// Lets the users of an EnvSetItem that is removed see the env that it was given.
void BypassUnreadEntries(const flat::Program& program, std::span<const char> is_live,
                         flat::Code& code) {
  absl::flat_hash_map<int32_t, Atom> bypassed;
  const auto bypass = [&](Atom& atom) {
    if (!atom.type.Is(flat::Kind::kEnv)) return;
    if (const auto found = bypassed.find(atom.variable); found != bypassed.end())
      atom = found->second;
  };
  for (size_t i = 0; i < code.statements.size(); ++i) {
    flat::Statement& statement = code.statements[i];
    for (Atom& operand : statement.operands) bypass(operand);
    if (!is_live[i] && statement.primitive == program.known.env_set) {
      bypassed[statement.results[0].variable] = statement.operands[0];
    }
  }
  for (Atom& result : code.results) bypass(result);
}

void PruneRoutine(flat::Program& program, const Liveness& live, flat::RoutineId id) {
  flat::Routine& routine = program.routines[id];
  flat::Code& code = routine.code;
  BypassUnreadEntries(program, live.statements[id], code);
  KeepLive(code.statements, live.statements[id]);
  for (flat::Statement& statement : code.statements) PruneOperands(program, live, statement);
  KeepLive(code.parameters, live.parameters[routine.family], program.CaptureCount(id));
  if (routine.closure_kind != flat::kNone) {
    KeepLive(code.parameters, live.captures[routine.closure_kind]);
  }
  KeepLive(code.results, live.results[routine.family]);
}

}  // namespace

void RemoveDeadCode(flat::Program& program) {
  const Liveness live = FindLiveness(program);
  for (flat::RoutineId id = 0; id < std::ssize(program.routines); ++id) {
    if (live.routines[id]) {
      PruneRoutine(program, live, id);
    } else {
      program.routines[id] = {};
    }
  }
  for (size_t id = 0; id < program.families.size(); ++id) {
    flat::Family& family = program.families[id];
    KeepLive(family.parameters, live.parameters[id]);
    KeepLive(family.results, live.results[id]);
    std::erase_if(family.members, [&](flat::RoutineId member) { return !live.routines[member]; });
  }
  for (size_t id = 0; id < program.closure_kinds.size(); ++id) {
    KeepLive(program.closure_kinds[id].captures, live.captures[id]);
  }
}

}  // namespace hypha::pipeline
