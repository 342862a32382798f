#include "pipeline/grad/transform.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "pipeline/flat/sums.h"
#include "pipeline/grad/adjoints.h"
#include "pipeline/grad/rules.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::IsDifferentiable;
using flat::Kind;
using flat::Op;
using flat::Statement;
using flat::Value;

// Whether one of these routines, or one that they reach, has a GetRefOrigin.
bool ReadsOrigins(const flat::Program& program, std::vector<flat::RoutineId> pending) {
  std::vector<bool> is_seen(program.routines.size());
  while (!pending.empty()) {
    const flat::RoutineId id = pending.back();
    pending.pop_back();
    if (is_seen[id]) continue;
    is_seen[id] = true;
    for (const Statement& statement : program.routines[id].code.statements) {
      if (statement.primitive == program.known.get_origin) return true;
      program.ForEachCallee(statement, [&](flat::RoutineId callee) { pending.push_back(callee); });
    }
  }
  return false;
}

// Writes forward(f) and backward(f) for one routine.
class RoutineTransform {
 public:
  RoutineTransform(flat::Program& program, Transform& transform, flat::RoutineId id,
                   bool reads_origins)
      : program_(program),
        transform_(transform),
        id_(id),
        reads_origins_(reads_origins),
        primal_(program.routines[id]),
        forward_(primal_.code),
        is_active_(forward_.variable_count()) {}

  void Write() {
    WriteForwardCalls();
    BackwardBuilder backward(program_, forward_);
    adjoints_.resize(forward_.variable_count());
    backward.MoveTo(primal_.location);
    const std::vector<Atom> seeds = Seed(backward);
    for (size_t i = forward_.statements.size(); i-- > 0;) {
      if (is_followed_[i]) Reverse(backward, primal_.code.statements[i], forward_.statements[i]);
    }
    backward.MoveTo(primal_.location);
    std::vector<Atom> results = Collect(backward);

    const std::vector<Atom>& saved = backward.saved_primals();
    const flat::ClosureKindId kind = program_.AddClosureKind(flat::TypesOf(saved));
    std::vector<Atom> parameters = backward.saved_variables();
    parameters.insert(parameters.end(), seeds.begin(), seeds.end());
    const flat::RoutineId method =
        program_.AddRoutine(absl::StrCat(primal_.name, ".backward"), primal_.location,
                            transform_.Of(primal_.family).backward, kind);
    forward_.results.push_back(NewClosureVariable());
    forward_.statements.reserve(forward_.statements.size() + 1);
    forward_.statements.push_back({.op = Op::kClosure,
                                   .target = kind,
                                   .location = primal_.location,
                                   .operands = {saved.begin(), saved.end()},
                                   .results = {forward_.results.back()}});
    program_.routines[method].code = backward.Finish(std::move(parameters), std::move(results));
    program_.routines[transform_.ForwardOf(id_)].code = std::move(forward_);
  }

 private:
  bool IsActive(const Atom& atom) const { return !atom.is_constant() && is_active_[atom.variable]; }
  void Activate(const Atom& atom) { is_active_[atom.variable] = IsDifferentiable(atom.type); }

  Atom NewClosureVariable() {
    forward_.origins.push_back(flat::kNone);
    return {program_.lattice.Of(Kind::kFunction), forward_.variable_count() - 1};
  }

  // Follows the statements that a parameter's value reaches, and makes the calls among them give
  // their pullbacks too.
  void WriteForwardCalls() {
    for (const Atom& parameter : forward_.parameters) Activate(parameter);
    for (Statement& statement : forward_.statements) {
      const auto is_active = [&](const Atom& atom) { return IsActive(atom); };
      const std::span<const Atom> inputs =
          std::span(statement.operands).subspan(statement.op == Op::kBranch ? 1 : 0);
      bool is_followed =
          std::ranges::any_of(inputs, is_active) &&
          (statement.op != Op::kPrimitive || statement.primitive->flow != ops::Flow::kZero);
      if (is_followed) {
        for (const Atom& result : statement.results) Activate(result);
        is_followed = std::ranges::any_of(statement.results, is_active);
      }
      is_followed_.push_back(is_followed);
      if (!is_followed || !statement.is_transfer()) continue;
      if (statement.op == Op::kCall) {
        statement.target = transform_.ForwardOf(statement.target);
      } else {
        statement.target = transform_.Of(statement.target).forward;
      }
      statement.results.push_back(NewClosureVariable());
    }
  }

  void AddInForm(BackwardBuilder& backward, const Atom& primal, Value form, Atom sensitivity) {
    if (IsActive(primal))
      backward.AddInForm(adjoints_[primal.variable], primal.type, form, sensitivity);
  }

  Atom InForm(BackwardBuilder& backward, const Atom& primal, Value form) {
    return backward.InForm(adjoints_[primal.variable], backward.Saved(primal), form);
  }

  std::vector<Atom> Seed(BackwardBuilder& backward) {
    const std::vector<Value>& forms = program_.families[primal_.family].results;
    std::vector<Atom> seeds =
        backward.NewVariables(flat::SensitivityTypes(program_.lattice, forms));
    auto seed = seeds.begin();
    for (size_t i = 0; i < forms.size(); ++i) {
      if (IsDifferentiable(forms[i])) AddInForm(backward, forward_.results[i], forms[i], *seed++);
    }
    return seeds;
  }

  std::vector<Atom> Collect(BackwardBuilder& backward) {
    const int captures = program_.CaptureCount(id_);
    std::vector<Atom> results;
    if (primal_.closure_kind != flat::kNone) {
      Atom env = backward.EmptyEnv();
      for (int i = 0; i < captures; ++i) {
        const Atom& parameter = forward_.parameters[i];
        if (adjoints_[parameter.variable].IsZero()) continue;
        const flat::Capture& capture = program_.closure_kinds[primal_.closure_kind].captures[i];
        env = backward.Call("EnvSetItem", {env, flat::KeyOf(program_.lattice, capture),
                                           InForm(backward, parameter, capture.type)});
      }
      results.push_back(env);
    }
    const std::vector<Value>& forms = program_.families[primal_.family].parameters;
    for (size_t i = 0; i < forms.size(); ++i) {
      if (!IsDifferentiable(forms[i])) continue;
      results.push_back(InForm(backward, forward_.parameters[captures + i], forms[i]));
    }
    return results;
  }

  void Reverse(BackwardBuilder& backward, const Statement& primal, const Statement& forward) {
    const auto is_zero = [&](const Atom& result) { return adjoints_[result.variable].IsZero(); };
    if (std::ranges::all_of(primal.results, is_zero)) return;
    backward.MoveTo(primal.location);
    if (primal.is_transfer()) return ReverseTransfer(backward, primal, forward.results.back());
    Adjoint result = std::move(adjoints_[primal.results[0].variable]);
    if (primal.op == Op::kClosure) {
      return ReverseClosure(backward, primal.target, primal.operands, result.dense);
    }
    if (primal.op == Op::kExternal) return ReverseExternal(backward, primal);
    ReversePrimitive(backward, primal, std::move(result));
  }

  void ReverseClosure(BackwardBuilder& backward, flat::ClosureKindId kind,
                      std::span<const Atom> operands, Atom env) {
    const std::vector<flat::Capture>& captures = program_.closure_kinds[kind].captures;
    for (size_t i = 0; i < captures.size(); ++i) {
      if (!IsActive(operands[i]) || !IsDifferentiable(captures[i].type)) continue;
      const Atom zero = flat::Zero(backward, backward.Saved(operands[i]), captures[i].type);
      AddInForm(
          backward, operands[i], captures[i].type,
          backward.Call("EnvGetItem", {env, flat::KeyOf(program_.lattice, captures[i]), zero}));
    }
  }

  void ReverseTransfer(BackwardBuilder& backward, const Statement& primal, Atom pullback) {
    const flat::FamilyId id = program_.FamilyOf(primal);
    const flat::Family& family = program_.families[id];
    std::vector<Atom> seeds;
    for (size_t i = 0; i < family.results.size(); ++i) {
      if (!IsDifferentiable(family.results[i])) continue;
      seeds.push_back(InForm(backward, primal.results[i], family.results[i]));
    }
    const std::vector<Atom> results =
        backward.Invoke(transform_.Of(id).backward, backward.Saved(pullback), seeds);
    auto result = results.begin();
    if (primal.op == Op::kInvoke) {
      AddInForm(backward, primal.operands[0], primal.operands[0].type, *result++);
    } else if (family.selection == flat::Selection::kMethod) {
      ReverseClosure(backward, program_.routines[primal.target].closure_kind, primal.operands,
                     *result++);
    }
    const int first = program_.FirstArgument(primal);
    for (size_t i = 0; i < family.parameters.size(); ++i) {
      if (!IsDifferentiable(family.parameters[i])) continue;
      AddInForm(backward, primal.operands[first + i], family.parameters[i], *result++);
    }
  }

  void ReverseExternal(BackwardBuilder& backward, const Statement& primal) {
    const std::string reason =
        primal.target == flat::kNone
            ? "cannot differentiate a function known only by its signature"
            : absl::StrCat("cannot differentiate @", program_.source.graphs[primal.target].name,
                           ": it has no body");
    for (const Atom& operand : primal.operands) {
      if (IsActive(operand)) backward.AddMissing(adjoints_[operand.variable], operand, reason);
    }
  }

  void ReversePrimitive(BackwardBuilder& backward, const Statement& primal, Adjoint result) {
    const flat::KnownPrimitives& known = program_.known;
    const auto pass = [&](const Atom& operand, Adjoint adjoint) {
      if (IsActive(operand))
        backward.AddAdjoint(adjoints_[operand.variable], operand.type, std::move(adjoint));
    };
    if (primal.primitive == known.load || primal.primitive == known.identity) {
      return pass(primal.operands[0], std::move(result));
    }
    if (primal.primitive == known.make_tuple) {
      for (size_t i = 0; i < result.items.size(); ++i) {
        pass(primal.operands[i], std::move(result.items[i]));
      }
      return;
    }
    if (primal.primitive == known.get_item) {
      const Atom& tuple = primal.operands[0];
      if (!IsActive(tuple)) return;
      if (const ir::Dim index = primal.operands[1].type.AsDim(); index.is_constant()) {
        std::vector<Adjoint>& items = adjoints_[tuple.variable].items;
        items.resize(tuple.type.items().size());
        const size_t position = (index.value() + items.size()) % items.size();
        return backward.AddAdjoint(items[position], tuple.type.items()[position],
                                   std::move(result));
      }
    }
    // A reference has one sensitivity, that of its value, so none can reach its origin.
    if (primal.primitive == known.make_ref && reads_origins_ && IsActive(primal.operands[2])) {
      backward.AddMissing(adjoints_[primal.operands[2].variable], primal.operands[2],
                          "cannot differentiate MakeRef: GetRefOrigin reads an origin after a "
                          "branch, a call or a write; use the origin itself");
    }
    absl::InlinedVector<Adjoint*, 4> operands;
    for (const Atom& operand : primal.operands) {
      operands.push_back(IsActive(operand) ? &adjoints_[operand.variable] : nullptr);
    }
    ApplyGradientRule(backward, primal, result, operands);
  }

  flat::Program& program_;
  Transform& transform_;
  const flat::RoutineId id_;
  const bool reads_origins_;  // Whether any routine that is differentiated does.
  const flat::Routine& primal_;
  flat::Code forward_;             // Has the primal's variables, and more.
  std::vector<bool> is_active_;    // By variable.
  std::vector<bool> is_followed_;  // By statement.
  std::vector<Adjoint> adjoints_;  // By variable.
};

}  // namespace

Transform::Families Transform::Of(flat::FamilyId id) {
  if (const auto found = families_.find(id); found != families_.end()) return found->second;
  abstract::Lattice& lattice = program_.lattice;
  const flat::Family& family = program_.families[id];
  std::vector<Value> results = family.results;
  results.push_back(lattice.Of(Kind::kFunction));
  std::vector<Value> sensitivities = flat::SensitivityTypes(lattice, family.parameters);
  if (family.selection == flat::Selection::kMethod) {
    sensitivities.insert(sensitivities.begin(), lattice.Of(Kind::kEnv));
  }
  const Families made = {
      program_.AddFamily(family.selection, family.parameters, std::move(results)),
      program_.AddFamily(flat::Selection::kMethod, flat::SensitivityTypes(lattice, family.results),
                         std::move(sensitivities))};
  for (const flat::RoutineId member : family.members) {
    const flat::Routine& primal = program_.routines[member];
    forwards_[member] = program_.AddRoutine(absl::StrCat(primal.name, ".forward"), primal.location,
                                            made.forward, primal.closure_kind);
    pending_.push_back(member);
  }
  return families_[id] = made;
}

flat::RoutineId Transform::ForwardOf(flat::RoutineId routine) {
  Of(program_.routines[routine].family);
  return forwards_.at(routine);
}

void Transform::WritePending() {
  const bool reads_origins = ReadsOrigins(program_, pending_);
  for (size_t next = 0; next < pending_.size(); ++next) {
    RoutineTransform(program_, *this, pending_[next], reads_origins).Write();
  }
  pending_.clear();
}

}  // namespace hypha::pipeline
