#include "pipeline/grad/expand.h"

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pipeline/flat/builder.h"
#include "pipeline/grad/transform.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::FamilyId;
using flat::Op;
using flat::RoutineId;

// The pullbacks that a statement of the program makes, with the place of one such statement.
std::map<FamilyId, ir::Location> FindPullbacks(const flat::Program& program) {
  std::map<FamilyId, ir::Location> pullbacks;
  for (const flat::Routine& routine : program.routines) {
    for (const flat::Statement& statement : routine.code.statements) {
      if (statement.op == Op::kDifferentiate)
        pullbacks.emplace(statement.target, statement.location);
    }
  }
  return pullbacks;
}

// For each routine, a pullback that it makes or calls, itself or through others, or none.
std::vector<FamilyId> FindObstacles(const flat::Program& program,
                                    const std::map<FamilyId, ir::Location>& pullbacks) {
  std::vector<FamilyId> obstacles(program.routines.size(), flat::kNone);
  std::vector<RoutineId> pending;
  for (RoutineId id = 0; id < std::ssize(program.routines); ++id) {
    for (const flat::Statement& statement : program.routines[id].code.statements) {
      if (statement.op != Op::kDifferentiate && statement.op != Op::kInvoke) continue;
      if (!pullbacks.contains(statement.target)) continue;
      obstacles[id] = statement.target;
      pending.push_back(id);
      break;
    }
  }
  const std::vector<std::vector<RoutineId>> callers = program.Callers();
  while (!pending.empty()) {
    const RoutineId callee = pending.back();
    pending.pop_back();
    for (const RoutineId caller : callers[callee]) {
      if (obstacles[caller] != flat::kNone) continue;
      obstacles[caller] = obstacles[callee];
      pending.push_back(caller);
    }
  }
  return obstacles;
}

// A routine like forward(f), whose closure answers to the method that callers already invoke.
RoutineId WriteAdapter(flat::Program& program, Transform& transform, FamilyId pullback,
                       ir::Location location) {
  flat::Family& outer = program.families[pullback];
  const flat::Routine& primal = program.routines[outer.pullback_of];
  const auto [forward_id, backward_id] = transform.Of(primal.family);
  const flat::Family& forward = program.families[forward_id];
  const flat::ClosureKindId kind = program.AddClosureKind({&forward.results.back(), 1});

  flat::Builder method(program);
  method.MoveTo(location);
  std::vector<Atom> parameters = method.NewVariables(outer.parameters);
  const Atom inner = method.NewVariable(forward.results.back());
  std::vector<Atom> results = method.Invoke(backward_id, inner, parameters);
  parameters.insert(parameters.begin(), inner);
  const RoutineId method_id =
      program.AddRoutine(absl::StrCat(primal.name, ".backward"), location, pullback, kind);
  program.routines[method_id].code = method.Finish(std::move(parameters), std::move(results));

  flat::Builder adapter(program);
  adapter.MoveTo(location);
  parameters = adapter.NewVariables(forward.parameters);
  results = adapter.Transfer(Op::kCall, transform.ForwardOf(outer.pullback_of), parameters,
                             forward.results);
  results.back() = adapter.Closure(kind, {&results.back(), 1});
  const RoutineId id = program.AddRoutine(
      absl::StrCat(primal.name, ".forward"), location,
      program.AddFamily(flat::Selection::kDirect, forward.parameters, forward.results));
  program.routines[id].code = adapter.Finish(std::move(parameters), std::move(results));
  outer.awaits_expansion = false;
  return id;
}

std::string Subject(const ir::Module& source, std::span<const ir::GraphId> graphs) {
  std::string names;
  for (const ir::GraphId graph : graphs) {
    absl::StrAppend(&names, names.empty() ? "@" : " or @", source.graphs[graph].name);
  }
  return names.empty() ? "the function that is differentiated here" : names;
}

}  // namespace

absl::Status ExpandInnermostGradients(flat::Program& program) {
  const std::map<FamilyId, ir::Location> pullbacks = FindPullbacks(program);
  const std::vector<FamilyId> obstacles = FindObstacles(program, pullbacks);
  const auto obstacle_of = [&](FamilyId id) { return obstacles[program.families[id].pullback_of]; };

  Transform transform(program);
  std::map<FamilyId, RoutineId> adapters;
  for (const auto& [pullback, location] : pullbacks) {
    if (obstacle_of(pullback) != flat::kNone) continue;
    adapters[pullback] = WriteAdapter(program, transform, pullback, location);
  }
  if (adapters.empty()) {
    FamilyId cyclic = pullbacks.begin()->first;
    for (std::set<FamilyId> seen; seen.insert(cyclic).second;) cyclic = obstacle_of(cyclic);
    return ir::ErrorAt(
        *program.source.source, pullbacks.at(cyclic),
        absl::StrCat(
            Subject(program.source, program.families[cyclic].differentiated),
            " reaches J of itself, so the order of its derivative is not known until it runs"),
        "make the condition that ends this recursion a constant, as with --const");
  }
  transform.WritePending();

  for (flat::Routine& routine : program.routines) {
    for (flat::Statement& statement : routine.code.statements) {
      if (statement.op != Op::kDifferentiate || !adapters.contains(statement.target)) continue;
      statement.op = Op::kCall;
      statement.target = adapters.at(statement.target);
    }
  }
  return absl::OkStatus();
}

}  // namespace hypha::pipeline
