#include "pipeline/passes/inline.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/flat/builder.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::Kind;
using flat::Op;
using flat::RoutineId;
using flat::Statement;

// A routine that is called more than once is copied if it is this small.
constexpr int64_t kSmallRoutine = 24;
// Under a gradient a call costs a closure, so larger ones are copied, up to this many statements.
constexpr int64_t kGrowthUnderGradients = 50'000;

// Decides which routines are inlined wherever they are called.
class InliningPlan {
 public:
  explicit InliningPlan(const flat::Program& program)
      : program_(program),
        uses_(program.routines.size()),
        is_arm_(program.routines.size()),
        is_differentiated_(program.routines.size()),
        sizes_(program.routines.size(), kUnvisited),
        is_inlined_(program.routines.size()) {
    CountUses();
    for (RoutineId id = 0; id < std::ssize(program.routines); ++id) DecideCalleesFirst(id);
  }

  bool IsInlined(RoutineId id) const { return is_inlined_[id]; }
  bool IsUsedOnce(RoutineId id) const { return uses_[id] == 1; }

 private:
  static constexpr int64_t kUnvisited = -1;

  void CountUses() {
    std::vector<RoutineId> differentiated;
    for (const flat::Routine& routine : program_.routines) {
      for (const Statement& statement : routine.code.statements) {
        program_.ForEachCallee(statement, [&](RoutineId callee) {
          ++uses_[callee];
          if (statement.op == Op::kBranch) is_arm_[callee] = true;
          if (statement.op == Op::kDifferentiate) differentiated.push_back(callee);
        });
      }
    }
    while (!differentiated.empty()) {
      const RoutineId id = differentiated.back();
      differentiated.pop_back();
      if (is_differentiated_[id]) continue;
      is_differentiated_[id] = true;
      for (const Statement& statement : program_.routines[id].code.statements) {
        program_.ForEachCallee(statement, [&](RoutineId next) { differentiated.push_back(next); });
      }
    }
  }

  void DecideCalleesFirst(RoutineId root) {
    if (sizes_[root] != kUnvisited) return;
    sizes_[root] = 0;
    std::vector<std::pair<RoutineId, size_t>> stack = {{root, 0}};
    while (!stack.empty()) {
      auto& [id, next] = stack.back();
      const std::vector<Statement>& statements = program_.routines[id].code.statements;
      if (next == statements.size()) {
        Decide(id);
        stack.pop_back();
        continue;
      }
      const Statement& statement = statements[next];
      if (statement.op == Op::kCall && sizes_[statement.target] == kUnvisited) {
        sizes_[statement.target] = 0;
        stack.emplace_back(statement.target, 0);
        continue;
      }
      const bool is_inlined = statement.op == Op::kCall && is_inlined_[statement.target];
      sizes_[id] += is_inlined ? sizes_[statement.target] : 1 + std::ssize(statement.operands) / 8;
      ++next;
    }
  }

  void Decide(RoutineId id) {
    if (uses_[id] <= 1) {
      is_inlined_[id] = true;
    } else if (!is_arm_[id]) {  // Copying an arm would peel a trip off its loop, again and again.
      const int64_t growth = sizes_[id] * (uses_[id] - 1);
      const bool is_small = sizes_[id] <= kSmallRoutine;
      is_inlined_[id] = is_small || (is_differentiated_[id] && growth <= growth_left_);
      if (is_inlined_[id] && !is_small) growth_left_ -= growth;
    }
  }

  const flat::Program& program_;
  std::vector<int64_t> uses_;
  std::vector<bool> is_arm_;
  std::vector<bool> is_differentiated_;
  std::vector<int64_t> sizes_;  // With its callees inlined.
  std::vector<bool> is_inlined_;
  int64_t growth_left_ = kGrowthUnderGradients;
};

// The arm that a constant selects.
std::optional<size_t> SelectedArm(const flat::Family& family, flat::Value selector) {
  if (!selector.constant()) return std::nullopt;
  const ir::Literal& literal = *selector.constant();
  const double number =
      selector.Is(Kind::kScalar) ? literal.AsDouble() : literal.tensor().DoubleAt(0);
  if (family.selection == flat::Selection::kSwitch) return number != 0 ? 0 : 1;
  const auto count = static_cast<double>(family.members.size());
  if (number < -count || number >= count) return std::nullopt;
  return static_cast<size_t>(number < 0 ? number + count : number);
}

// Inlines top-down, so that a chain of calls of any depth is copied once.
class Inliner {
 public:
  explicit Inliner(flat::Program& program)
      : program_(program),
        plan_(program),
        folding_(program.HasUnexpandedGradient() ? flat::Folding::kKeepDataFlow
                                                 : flat::Folding::kEverything),
        is_queued_(program.routines.size()),
        is_open_(program.routines.size()) {}

  bool Run() {
    Queue(flat::kEntry);
    for (size_t next = 0; next < queue_.size(); ++next) Rebuild(queue_[next]);
    return could_do_more_;
  }

 private:
  struct Frame {
    RoutineId routine;
    bool is_copy;             // Whether this code is also inlined elsewhere.
    std::vector<Atom> atoms;  // By its variable.
    size_t next = 0;

    Atom Translate(const Atom& atom) const {
      return atom.is_constant() ? atom : atoms[atom.variable];
    }
  };

  void Queue(RoutineId id) {
    if (is_queued_[id]) return;
    is_queued_[id] = true;
    queue_.push_back(id);
  }

  const flat::Code& CodeOf(const Frame& frame) const {
    return program_.routines[frame.routine].code;
  }

  void Open(flat::Builder& builder, RoutineId id, std::span<const Atom> arguments, bool is_copy) {
    const flat::Code& code = program_.routines[id].code;
    Frame frame = {id, is_copy, std::vector<Atom>(code.variable_count())};
    for (size_t i = 0; i < arguments.size(); ++i) {
      builder.Name(arguments[i], code.origins[code.parameters[i].variable]);
      frame.atoms[code.parameters[i].variable] = builder.Folded(arguments[i]);
    }
    is_open_[id] = true;
    frames_.push_back(std::move(frame));
  }

  // Gives the results of the statement in progress, and moves past it.
  void Complete(flat::Builder& builder, std::span<const Atom> results) {
    Frame& frame = frames_.back();
    const flat::Code& code = CodeOf(frame);
    const Statement& statement = code.statements[frame.next++];
    for (size_t i = 0; i < results.size(); ++i) {
      const int32_t variable = statement.results[i].variable;
      frame.atoms[variable] = results[i];
      builder.Name(results[i], code.origins[variable]);
    }
  }

  void Rebuild(RoutineId id) {
    flat::Routine& routine = program_.routines[id];
    flat::Builder builder(program_, folding_);
    std::vector<Atom> parameters = builder.NewVariables(flat::TypesOf(routine.code.parameters));
    Open(builder, id, parameters, /*is_copy=*/false);
    std::vector<Atom> results;
    while (!frames_.empty()) {
      const Frame& frame = frames_.back();
      if (frame.next < CodeOf(frame).statements.size()) {
        Copy(builder, CodeOf(frame).statements[frame.next]);
        continue;
      }
      results.clear();
      for (const Atom& result : CodeOf(frame).results) results.push_back(frame.Translate(result));
      is_open_[frame.routine] = false;
      frames_.pop_back();
      if (!frames_.empty()) Complete(builder, results);
    }

    routine.code = builder.Finish(std::move(parameters), std::move(results));
  }

  void Copy(flat::Builder& builder, const Statement& original) {
    Statement statement = original;
    bool is_known_better = false;
    for (Atom& operand : statement.operands) {
      const flat::Value before = operand.type;
      operand = frames_.back().Translate(operand);
      is_known_better |= operand.type != before;
    }
    builder.MoveTo(statement.location);
    if (statement.op == Op::kPrimitive) {
      const flat::Value type = statement.results[0].type;
      const Atom result = is_known_better ? builder.AddInferringAgain(std::move(statement), type)
                                          : builder.Add(std::move(statement), type);
      return Complete(builder, {&result, 1});
    }
    const bool is_resolved = Resolve(builder, statement);
    if (statement.op == Op::kCall && !is_open_[statement.target]) {
      const bool is_shared = frames_.back().is_copy || !plan_.IsUsedOnce(statement.target);
      if (is_resolved ? !is_shared : plan_.IsInlined(statement.target)) {
        return Open(builder, statement.target, statement.operands, is_shared);
      }
    }
    could_do_more_ |= is_resolved;
    program_.ForEachCallee(statement, [&](RoutineId callee) { Queue(callee); });
    Complete(builder, builder.Transfer(statement.op, statement.target, statement.operands,
                                       flat::TypesOf(statement.results)));
  }

  // Turns a branch or a method call into a direct call, when its callee is known.
  bool Resolve(const flat::Builder& builder, Statement& statement) {
    if (statement.op != Op::kBranch && statement.op != Op::kInvoke) return false;
    const flat::Family& family = program_.families[statement.target];
    flat::Atoms captures;
    if (statement.op == Op::kBranch) {
      const std::optional<size_t> arm = SelectedArm(family, statement.operands[0].type);
      if (!arm) return false;
      statement.target = family.members[*arm];
    } else {
      const Statement* closure = builder.DefinitionOf(statement.operands[0]);
      if (closure == nullptr || closure->op != Op::kClosure) return false;
      const auto method = std::ranges::find(family.members, closure->target, [&](RoutineId member) {
        return program_.routines[member].closure_kind;
      });
      if (method == family.members.end()) return false;
      statement.target = *method;
      captures = closure->operands;
    }
    captures.insert(captures.end(), statement.operands.begin() + 1, statement.operands.end());
    statement.operands = std::move(captures);
    statement.op = Op::kCall;
    return true;
  }

  flat::Program& program_;
  const InliningPlan plan_;
  const flat::Folding folding_;
  std::vector<RoutineId> queue_;
  std::vector<bool> is_queued_;
  std::vector<bool> is_open_;
  std::vector<Frame> frames_;
  bool could_do_more_ = false;
};

}  // namespace

bool InlineAndFold(flat::Program& program) { return Inliner(program).Run(); }

}  // namespace hypha::pipeline
