#include "pipeline/passes/liveness.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::FamilyId;
using flat::Kind;
using flat::Op;
using flat::RoutineId;
using flat::Statement;

bool HoldsEnv(flat::Value type) {
  return type.Is(Kind::kEnv) || std::ranges::any_of(type.items(), HoldsEnv);
}

bool HasOwnEffect(const Statement& statement) {
  return statement.op == Op::kExternal ||
         (statement.op == Op::kPrimitive && statement.primitive->effect == ops::Effect::kWrites);
}

// For each routine, whether it or one that it calls has an effect.
std::vector<bool> FindEffects(const flat::Program& program) {
  std::vector<bool> has_effect(program.routines.size());
  std::vector<RoutineId> pending;
  for (RoutineId id = 0; id < std::ssize(program.routines); ++id) {
    if (std::ranges::any_of(program.routines[id].code.statements, HasOwnEffect))
      pending.push_back(id);
  }
  if (pending.empty()) return has_effect;
  const std::vector<std::vector<RoutineId>> callers = program.Callers();
  while (!pending.empty()) {
    const RoutineId id = pending.back();
    pending.pop_back();
    if (has_effect[id]) continue;
    has_effect[id] = true;
    pending.insert(pending.end(), callers[id].begin(), callers[id].end());
  }
  return has_effect;
}

// Marks backwards from what is needed. Only variables and routines wait in a list; everything else
// is marked at once, and leads to those in a step or two.
class Marker {
 public:
  explicit Marker(const flat::Program& program)
      : program_(program),
        has_effect_(FindEffects(program)),
        live_(program),
        routines_(program.routines,
                  [](const flat::Routine& routine) { return routine.code.origins.size(); }),
        families_(program.families.size()),
        kinds_(program.closure_kinds.size()) {}

  Liveness Run() {
    const FamilyId entry = program_.routines[flat::kEntry].family;
    // A gradient that is still to be expanded will read entries that nothing reads yet.
    every_key_is_read_ = std::ranges::any_of(program_.families[entry].results, HoldsEnv) ||
                         program_.HasUnexpandedGradient();
    MarkSignature(entry);
    Reach(flat::kEntry);
    while (!new_routines_.empty() || !new_variables_.empty()) {
      if (!new_routines_.empty()) {
        const RoutineId id = new_routines_.back();
        new_routines_.pop_back();
        MarkRoots(id);
      } else {
        const auto [id, variable] = new_variables_.back();
        new_variables_.pop_back();
        MarkDefinition(id, variable);
      }
    }
    return std::move(live_);
  }

 private:
  struct Site {
    RoutineId routine;
    int32_t statement;
  };
  struct Definition {
    int32_t statement = flat::kNone;  // None for a parameter.
    int32_t position = 0;
    bool is_live = false;
  };
  struct FamilyState {
    absl::InlinedVector<Site, 2> calls;
    bool is_dispatched = false;
  };
  struct KindState {
    absl::InlinedVector<Site, 2> makers;  // Closures, and direct calls of its methods.
    absl::InlinedVector<RoutineId, 2> invoked_methods;
    bool is_made = false;
  };

  const Statement& At(Site site) const {
    return program_.routines[site.routine].code.statements[site.statement];
  }

  void Reach(RoutineId id) {
    if (live_.routines[id]) return;
    live_.routines[id] = true;
    const flat::Code& code = program_.routines[id].code;
    const std::span<Definition> definitions = routines_[id];
    for (int32_t i = 0; i < std::ssize(code.parameters); ++i) {
      definitions[code.parameters[i].variable].position = i;
    }
    for (int32_t i = 0; i < std::ssize(code.statements); ++i) {
      int32_t position = 0;
      for (const Atom& result : code.statements[i].results)
        definitions[result.variable] = {i, position++};
    }
    new_routines_.push_back(id);
  }

  void MarkRoots(RoutineId id) {
    const flat::Routine& routine = program_.routines[id];
    for (int32_t i = 0; i < std::ssize(routine.code.statements); ++i) {
      const Statement& statement = routine.code.statements[i];
      bool has_effect = HasOwnEffect(statement);
      program_.ForEachCallee(statement,
                             [&](RoutineId callee) { has_effect |= has_effect_[callee]; });
      if (has_effect) MarkStatement({id, i});
    }
    for (size_t i = 0; i < routine.code.results.size(); ++i) {
      if (live_.results[routine.family][i]) Mark(id, routine.code.results[i]);
    }
  }

  void Mark(RoutineId id, const Atom& atom) {
    if (atom.is_constant() || std::exchange(routines_[id][atom.variable].is_live, true)) return;
    new_variables_.emplace_back(id, atom.variable);
  }

  void MarkDefinition(RoutineId id, int32_t variable) {
    const Definition definition = routines_[id][variable];
    if (definition.statement == flat::kNone) {
      const flat::Routine& routine = program_.routines[id];
      const int captures = program_.CaptureCount(id);
      return definition.position < captures
                 ? MarkCapture(routine.closure_kind, definition.position)
                 : MarkParameter(routine.family, definition.position - captures);
    }
    const Site site = {id, definition.statement};
    const Statement& statement = At(site);
    if (statement.primitive == program_.known.env_set && !IsRead(statement.operands[1])) {
      Mark(id, statement.operands[0]);
      return unread_entries_[statement.operands[1].type.identity()].push_back(site);
    }
    MarkStatement(site);
    if (statement.is_transfer() && statement.op != Op::kDifferentiate) {
      MarkResult(program_.FamilyOf(statement), definition.position);
    }
  }

  void MarkCapture(flat::ClosureKindId kind, int position) {
    if (live_.captures[kind][position]) return;
    live_.captures[kind][position] = true;
    for (const Site site : kinds_[kind].makers) Mark(site.routine, At(site).operands[position]);
  }

  void MarkParameter(FamilyId family, int position) {
    if (live_.parameters[family][position]) return;
    live_.parameters[family][position] = true;
    for (const Site site : families_[family].calls) {
      Mark(site.routine, At(site).operands[program_.FirstArgument(At(site)) + position]);
    }
  }

  void MarkResult(FamilyId family, int position) {
    if (live_.results[family][position]) return;
    live_.results[family][position] = true;
    for (const RoutineId member : program_.families[family].members) {
      if (!live_.routines[member]) continue;
      Mark(member, program_.routines[member].code.results[position]);
    }
  }

  void MarkSignature(FamilyId id) {
    const flat::Family& family = program_.families[id];
    for (int i = 0; i < std::ssize(family.parameters); ++i) MarkParameter(id, i);
    for (int i = 0; i < std::ssize(family.results); ++i) MarkResult(id, i);
  }

  bool IsRead(const Atom& key) const {
    return every_key_is_read_ || read_keys_.contains(key.type.identity());
  }

  void ReadKey(int32_t identity) {
    if (every_key_is_read_ || !read_keys_.insert(identity).second) return;
    every_key_is_read_ = identity == abstract::kUnknownIdentity;
    std::vector<Site> sites = std::move(unread_entries_[identity]);
    if (every_key_is_read_) {
      for (const auto& [key, more] : unread_entries_)
        sites.insert(sites.end(), more.begin(), more.end());
    }
    for (const Site site : sites) MarkStatement(site);
  }

  void MarkStatement(Site site) {
    if (live_.statements[site.routine][site.statement]) return;
    live_.statements[site.routine][site.statement] = true;
    const Statement& statement = At(site);
    if (statement.op == Op::kClosure) return MarkClosure(site);
    if (statement.is_transfer()) return MarkTransfer(site);
    for (const Atom& operand : statement.operands) Mark(site.routine, operand);
    const flat::KnownPrimitives& known = program_.known;
    if (statement.primitive == known.env_get || statement.primitive == known.env_has) {
      ReadKey(statement.operands[1].type.identity());
    } else if (statement.op == Op::kExternal) {
      ReadKey(abstract::kUnknownIdentity);
    }
  }

  void AddMaker(flat::ClosureKindId kind, Site site) {
    kinds_[kind].makers.push_back(site);
    for (size_t i = 0; i < live_.captures[kind].size(); ++i) {
      if (live_.captures[kind][i]) Mark(site.routine, At(site).operands[i]);
    }
  }

  void MarkClosure(Site site) {
    const flat::ClosureKindId kind = At(site).target;
    AddMaker(kind, site);
    if (std::exchange(kinds_[kind].is_made, true)) return;
    for (const RoutineId method : kinds_[kind].invoked_methods) Reach(method);
  }

  void MarkTransfer(Site site) {
    const Statement& statement = At(site);
    const FamilyId id = program_.FamilyOf(statement);
    families_[id].calls.push_back(site);
    const int first = program_.FirstArgument(statement);
    for (size_t i = 0; i < live_.parameters[id].size(); ++i) {
      if (live_.parameters[id][i]) Mark(site.routine, statement.operands[first + i]);
    }
    if (statement.op == Op::kCall) {
      const flat::ClosureKindId kind = program_.routines[statement.target].closure_kind;
      if (kind != flat::kNone) AddMaker(kind, site);
      return Reach(statement.target);
    }
    // The signatures of a routine and of its pullback to come must stay in step.
    if (program_.families[statement.target].awaits_expansion) {
      MarkSignature(statement.target);
      MarkSignature(id);
    }
    if (statement.op == Op::kDifferentiate)
      return Reach(program_.families[statement.target].pullback_of);
    Mark(site.routine, statement.operands[0]);
    if (std::exchange(families_[id].is_dispatched, true)) return;
    for (const RoutineId member : program_.families[id].members) {
      const flat::ClosureKindId kind = program_.routines[member].closure_kind;
      if (kind == flat::kNone || kinds_[kind].is_made) {
        Reach(member);
      } else {
        kinds_[kind].invoked_methods.push_back(member);
      }
    }
  }

  const flat::Program& program_;
  const std::vector<bool> has_effect_;
  Liveness live_;
  Rows<Definition> routines_;  // By routine and variable.
  std::vector<FamilyState> families_;
  std::vector<KindState> kinds_;
  std::vector<RoutineId> new_routines_;
  std::vector<std::pair<RoutineId, int32_t>> new_variables_;
  bool every_key_is_read_ = false;
  absl::flat_hash_set<int32_t> read_keys_;
  absl::flat_hash_map<int32_t, std::vector<Site>> unread_entries_;
};

}  // namespace

Liveness::Liveness(const flat::Program& program)
    : routines(program.routines.size()),
      statements(program.routines,
                 [](const flat::Routine& routine) { return routine.code.statements.size(); }),
      parameters(program.families,
                 [](const flat::Family& family) { return family.parameters.size(); }),
      results(program.families, [](const flat::Family& family) { return family.results.size(); }),
      captures(program.closure_kinds,
               [](const flat::ClosureKind& kind) { return kind.captures.size(); }) {}

Liveness FindLiveness(const flat::Program& program) { return Marker(program).Run(); }

}  // namespace hypha::pipeline
