#include "pipeline/passes/split_envs.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/flat/builder.h"
#include "pipeline/flat/partition.h"
#include "pipeline/flat/sums.h"

namespace hypha::pipeline {
namespace {

using flat::Atom;
using flat::Kind;
using flat::Op;
using flat::RoutineId;
using flat::Statement;
using flat::Value;

// Each operation on a split env takes time in proportion to its keys.
constexpr size_t kMaxSplitKeys = 2048;

bool IsEnv(const Atom& atom) { return atom.type.Is(Kind::kEnv); }

bool IsStatic(Value type) {
  if (type.Is(Kind::kTuple)) return std::ranges::all_of(type.items(), IsStatic);
  return type.is_numeric() && type.shape().is_static();
}

// The type of each entry that is read, by key.
using Entries = std::map<int32_t, Value>;

// Groups the places that an env can flow between: variables, and positions in signatures.
class EnvFlow {
 public:
  explicit EnvFlow(const flat::Program& program) : program_(program), groups_(Number()) {
    for (RoutineId id = 0; id < std::ssize(program.routines); ++id) {
      if (program.routines[id].family != flat::kNone) Connect(id);
    }
    const flat::FamilyId entry = program.routines[flat::kEntry].family;
    for (int32_t place = ParameterPlace(entry); place <= ResultPlace(entry); ++place) {
      groups_.Unite(place, kKept);
    }
    CollectEntries();
  }

  int32_t VariablePlace(RoutineId id, const Atom& atom) const {
    return routines_[id] + atom.variable;
  }
  int32_t ParameterPlace(flat::FamilyId id) const { return families_[id]; }
  int32_t ResultPlace(flat::FamilyId id) const { return families_[id] + parameter_counts_[id]; }
  int32_t CapturePlace(flat::ClosureKindId id) const { return kinds_[id]; }

  int32_t OperandPlace(const Statement& statement, int position) const {
    if (statement.op == Op::kClosure) return CapturePlace(statement.target) + position;
    const int first = program_.FirstArgument(statement);
    if (position >= first) return ParameterPlace(program_.FamilyOf(statement)) + position - first;
    if (statement.op != Op::kCall) return kKept;
    return CapturePlace(program_.routines[statement.target].closure_kind) + position;
  }

  // Null unless a value of this type at this place is split.
  const Entries* EntriesAt(int32_t place, Value type) {
    if (!type.Is(Kind::kEnv) || groups_.Find(place) == groups_.Find(kKept)) return nullptr;
    return &entries_[groups_.Find(place)];
  }

 private:
  static constexpr int32_t kKept = 0;

  struct Access {
    int32_t place;
    Value key;
    Value value;  // What is set, or the default.
    bool is_read;
  };

  size_t Number() {
    int32_t next = kKept + 1;
    const auto take = [&](size_t count) { return std::exchange(next, next + count); };
    for (const flat::Routine& routine : program_.routines) {
      routines_.push_back(take(routine.code.variable_count()));
    }
    for (const flat::Family& family : program_.families) {
      parameter_counts_.push_back(static_cast<int32_t>(family.parameters.size()));
      families_.push_back(take(family.parameters.size() + family.results.size()));
    }
    for (const flat::ClosureKind& kind : program_.closure_kinds)
      kinds_.push_back(take(kind.captures.size()));
    return next;
  }

  void Link(RoutineId id, const Atom& atom, int32_t place) {
    if (IsEnv(atom) && !atom.is_constant()) groups_.Unite(VariablePlace(id, atom), place);
  }

  void LinkAll(RoutineId id, std::span<const Atom> atoms, int32_t first_place) {
    for (const Atom& atom : atoms) Link(id, atom, first_place++);
  }

  void Connect(RoutineId id) {
    const flat::Routine& routine = program_.routines[id];
    const std::span<const Atom> parameters = routine.code.parameters;
    const int captures = program_.CaptureCount(id);
    if (captures > 0) LinkAll(id, parameters.first(captures), CapturePlace(routine.closure_kind));
    LinkAll(id, parameters.subspan(captures), ParameterPlace(routine.family));
    LinkAll(id, routine.code.results, ResultPlace(routine.family));
    for (const Statement& statement : routine.code.statements) {
      if (statement.op != Op::kClosure && !statement.is_transfer()) {
        ConnectPrimitive(id, statement);
        continue;
      }
      if (statement.is_transfer()) {
        LinkAll(id, statement.results, ResultPlace(program_.FamilyOf(statement)));
      }
      for (int i = 0; i < std::ssize(statement.operands); ++i) {
        if (IsEnv(statement.operands[i]))
          Link(id, statement.operands[i], OperandPlace(statement, i));
      }
    }
  }

  void ConnectPrimitive(RoutineId id, const Statement& statement) {
    const flat::KnownPrimitives& known = program_.known;
    const ops::Primitive* primitive = statement.primitive;
    const flat::Atoms& operands = statement.operands;
    const Atom& result = statement.results[0];
    if (IsEnv(result) && (primitive == known.env_add || primitive == known.pick)) {
      for (const Atom& operand : operands) Link(id, operand, VariablePlace(id, result));
      return;
    }
    const bool is_set = primitive == known.env_set;
    const bool is_read =
        (primitive == known.env_get || primitive == known.env_has) && !operands[0].is_constant();
    if (is_set) Link(id, operands[0], VariablePlace(id, result));
    if (is_set || is_read) {
      accesses_.push_back({VariablePlace(id, is_set ? result : operands[0]), operands[1].type,
                           operands.size() > 2 ? operands[2].type : Value(), is_read});
    }
    if (!is_set) Link(id, result, kKept);
    for (const Atom& operand : std::span(operands).subspan(is_set || is_read ? 1 : 0)) {
      Link(id, operand, kKept);
    }
  }

  void CollectEntries() {
    std::vector<int32_t> kept;
    std::ranges::stable_partition(accesses_, &Access::is_read);
    for (const Access& access : accesses_) {
      Entries& entries = entries_[groups_.Find(access.place)];
      const int32_t key = access.key.identity();
      if (access.is_read) entries.emplace(key, access.key.inner());
      const auto entry = entries.find(key);
      if (entry == entries.end()) continue;
      const bool fits = key != abstract::kUnknownIdentity && !access.key.is_sparse() &&
                        IsStatic(entry->second) && entry->second == access.key.inner() &&
                        (!access.value || program_.lattice.LiesWithin(access.value, entry->second));
      if (!fits || entries.size() > kMaxSplitKeys) kept.push_back(access.place);
    }
    for (const int32_t place : kept) groups_.Unite(place, kKept);
  }

  const flat::Program& program_;
  std::vector<int32_t> routines_;  // The first place of each.
  std::vector<int32_t> families_;
  std::vector<int32_t> parameter_counts_;
  std::vector<int32_t> kinds_;
  flat::Partition groups_;
  std::vector<Access> accesses_;
  std::map<int32_t, Entries> entries_;  // By group.
};

std::vector<Value> SplitTypes(abstract::Lattice& lattice, const Entries* entries, Value type) {
  if (entries == nullptr) return {type};
  std::vector<Value> types;
  for (const auto& [key, value] : *entries) {
    types.insert(types.end(), {lattice.Scalar(ir::DType::kBool), value});
  }
  return types;
}

// An entry that is absent has a false flag and a value of zeros.
class RoutineSplitter {
 public:
  RoutineSplitter(flat::Program& program, EnvFlow& flow, RoutineId id)
      : program_(program),
        flow_(flow),
        id_(id),
        routine_(program.routines[id]),
        builder_(program, flat::Folding::kEverything),
        atoms_(routine_.code.variable_count()) {}

  void Run() {
    std::vector<Atom> parameters;
    for (const Atom& parameter : routine_.code.parameters) {
      for (const Value type : TypesOf(parameter)) {
        atoms_[parameter.variable].push_back(parameters.emplace_back(builder_.NewVariable(type)));
        builder_.Name(parameters.back(), routine_.code.origins[parameter.variable]);
      }
    }
    for (const Statement& statement : routine_.code.statements) {
      builder_.MoveTo(statement.location);
      statement.op == Op::kPrimitive ? CopyPrimitive(statement) : CopyOther(statement);
      for (const Atom& result : statement.results) {
        if (!IsEnv(result)) builder_.Name(Whole(result), routine_.code.origins[result.variable]);
      }
    }
    std::vector<Atom> results;
    int32_t place = flow_.ResultPlace(routine_.family);
    for (const Atom& result : routine_.code.results) {
      Append(result, flow_.EntriesAt(place++, result.type), results);
    }

    routine_.code = builder_.Finish(std::move(parameters), std::move(results));
  }

 private:
  const Entries* EntriesOf(const Atom& atom) {
    return atom.is_constant() ? nullptr
                              : flow_.EntriesAt(flow_.VariablePlace(id_, atom), atom.type);
  }

  std::vector<Value> TypesOf(const Atom& atom) {
    return SplitTypes(program_.lattice, EntriesOf(atom), atom.type);
  }

  Atom Whole(const Atom& atom) const {
    return atom.is_constant() ? atom : atoms_[atom.variable][0];
  }
  Atom Flag(bool value) const { return builder_.Constant(ir::Literal::Bool(value)); }

  void Append(const Atom& atom, const Entries* entries, std::vector<Atom>& atoms) {
    if (!atom.is_constant()) {
      atoms.insert(atoms.end(), atoms_[atom.variable].begin(), atoms_[atom.variable].end());
    } else if (entries == nullptr) {
      atoms.push_back(atom);
    } else {
      for (const auto& [key, type] : *entries) {
        // Zeros of a static type are a constant, so this variable is never used.
        const Atom zeros = builder_.Call("ZerosLike", {builder_.NewVariable(type)});
        atoms.insert(atoms.end(), {Flag(false), zeros});
      }
    }
  }

  std::vector<Atom> Split(const Atom& env, const Entries& entries) {
    std::vector<Atom> atoms;
    Append(env, &entries, atoms);
    return atoms;
  }

  void CopyOther(const Statement& statement) {
    std::vector<Atom> operands;
    for (int i = 0; i < std::ssize(statement.operands); ++i) {
      const Atom& operand = statement.operands[i];
      const bool may_split = IsEnv(operand) && statement.op != Op::kExternal;
      Append(operand,
             may_split ? flow_.EntriesAt(flow_.OperandPlace(statement, i), operand.type) : nullptr,
             operands);
    }
    std::vector<Value> types;
    for (const Atom& result : statement.results) {
      for (const Value type : TypesOf(result)) types.push_back(type);
    }
    const std::vector<Atom> results =
        builder_.Transfer(statement.op, statement.target, operands, types);
    auto next = results.begin();
    for (const Atom& result : statement.results) {
      const auto first = std::exchange(next, next + std::ssize(TypesOf(result)));
      atoms_[result.variable].assign(first, next);
    }
  }

  std::vector<Atom> MakeEnv(const Statement& statement, const Entries& entries) {
    const flat::Atoms& operands = statement.operands;
    if (statement.primitive == program_.known.env_set) {
      std::vector<Atom> atoms = Split(operands[0], entries);
      const auto entry = entries.find(operands[1].type.identity());
      if (entry == entries.end()) return atoms;
      const size_t position = 2 * std::distance(entries.begin(), entry);
      atoms[position] = Flag(true);
      atoms[position + 1] = Whole(operands[2]);
      return atoms;
    }
    const bool is_sum = statement.primitive == program_.known.env_add;
    std::vector<Atom> atoms = Split(operands[is_sum ? 0 : 1], entries);
    const std::vector<Atom> others = Split(operands.back(), entries);
    for (size_t i = 0; i < atoms.size(); ++i) {
      if (!is_sum) {
        atoms[i] = builder_.Call("Switch", {Whole(operands[0]), atoms[i], others[i]});
      } else if (i % 2 == 0) {
        atoms[i] = builder_.Call("LogicalOr", {atoms[i], others[i]});
      } else {
        atoms[i] = flat::Sum(builder_, atoms[i], others[i]);
      }
    }
    return atoms;
  }

  Atom ReadEnv(const Statement& statement, const Entries& entries) {
    const flat::Atoms& operands = statement.operands;
    const size_t position =
        2 * std::distance(entries.begin(), entries.find(operands[1].type.identity()));
    const Atom flag = atoms_[operands[0].variable][position];
    const Atom value = atoms_[operands[0].variable][position + 1];
    if (statement.primitive == program_.known.env_has) return flag;
    if (flat::IsFilledWith(operands[2], 0)) return value;
    return builder_.Call("Switch", {flag, value, Whole(operands[2])});
  }

  void CopyPrimitive(const Statement& statement) {
    const Atom& result = statement.results[0];
    flat::Atoms& atoms = atoms_[result.variable];
    if (const Entries* entries = EntriesOf(result)) {
      const std::vector<Atom> made = MakeEnv(statement, *entries);
      return atoms.assign(made.begin(), made.end());
    }
    if (const Entries* entries =
            statement.operands.empty() ? nullptr : EntriesOf(statement.operands[0])) {
      return atoms.assign({ReadEnv(statement, *entries)});
    }
    Statement copy = statement;
    for (Atom& operand : copy.operands) operand = Whole(operand);
    atoms = {builder_.Add(std::move(copy), result.type)};
  }

  flat::Program& program_;
  EnvFlow& flow_;
  const RoutineId id_;
  flat::Routine& routine_;
  flat::Builder builder_;
  std::vector<flat::Atoms> atoms_;  // By old variable.
};

// Returns whether any was split.
bool SplitSignature(flat::Program& program, EnvFlow& flow, int32_t place,
                    std::vector<Value>& types) {
  std::vector<Value> split;
  for (const Value type : types) {
    for (const Value part : SplitTypes(program.lattice, flow.EntriesAt(place++, type), type)) {
      split.push_back(part);
    }
  }
  return std::exchange(types, split) != split;
}

}  // namespace

bool SplitEnvs(flat::Program& program) {
  const auto makes_env = [](const Statement& statement) {
    return std::ranges::any_of(statement.results, IsEnv);
  };
  if (std::ranges::none_of(program.routines, [&](const flat::Routine& routine) {
        return std::ranges::any_of(routine.code.statements, makes_env);
      })) {
    return false;
  }
  EnvFlow flow(program);
  for (RoutineId id = 0; id < std::ssize(program.routines); ++id) {
    if (program.routines[id].family != flat::kNone) RoutineSplitter(program, flow, id).Run();
  }
  bool has_changed = false;
  for (flat::FamilyId id = 0; id < std::ssize(program.families); ++id) {
    flat::Family& family = program.families[id];
    has_changed |= SplitSignature(program, flow, flow.ParameterPlace(id), family.parameters);
    has_changed |= SplitSignature(program, flow, flow.ResultPlace(id), family.results);
  }
  for (flat::ClosureKindId id = 0; id < std::ssize(program.closure_kinds); ++id) {
    std::vector<flat::Capture>& captures = program.closure_kinds[id].captures;
    std::vector<Value> types;
    for (const flat::Capture& capture : captures) types.push_back(capture.type);
    if (!SplitSignature(program, flow, flow.CapturePlace(id), types)) continue;
    has_changed = true;
    captures.clear();
    for (const Value type : types) captures.push_back({type, program.key_count++});
  }
  return has_changed;
}

}  // namespace hypha::pipeline
