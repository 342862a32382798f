// Writes the code of one routine, simplifying each statement as it arrives: constants fold, items
// of tuples and envs are forwarded, and common subexpressions are shared.

#ifndef HYPHA_PIPELINE_FLAT_BUILDER_H_
#define HYPHA_PIPELINE_FLAT_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/literal.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline::flat {

// Whether a variable whose value is known may be replaced by that constant. Not while a gradient is
// still to be taken: the derivative of `f` at 1.0 would silently become zero.
enum class Folding : uint8_t { kKeepDataFlow, kEverything };

class Builder {
 public:
  explicit Builder(Program& program, Folding folding = Folding::kKeepDataFlow)
      : program_(program), folding_(folding) {}

  Program& program() const { return program_; }
  abstract::Lattice& lattice() const { return program_.lattice; }
  const KnownPrimitives& known() const { return program_.known; }

  // Where the statements that follow come from.
  void MoveTo(ir::Location location) { location_ = location; }
  ir::Location location() const { return location_; }

  // A variable that the caller lists among the parameters when it finishes.
  Atom NewVariable(Value type);
  std::vector<Atom> NewVariables(std::span<const Value> types);
  // Names a variable after a node of the source, unless it has a name.
  void Name(Atom atom, ir::NodeId origin);
  // The constant that `atom` is known to be, if it may be replaced by that.
  Atom Folded(Atom atom) const;
  Atom Constant(const ir::Literal& literal) const { return {lattice().Constant(literal)}; }
  Atom Int(int64_t value) const { return Constant(ir::Literal::Int(value)); }
  Atom EmptyEnv() const { return {lattice().Of(Kind::kEnv)}; }

  // Calls a primitive, reading references and filling in defaults, and infers its type. When the
  // rule fails this gives poison, and failure() says why.
  Atom Call(std::string_view primitive, std::span<const Atom> operands);
  Atom Call(std::string_view primitive, std::initializer_list<Atom> operands) {
    return Call(primitive, std::span(operands.begin(), operands.size()));
  }
  const std::string& failure() const { return failure_; }
  // Adds a call of a primitive whose operands are complete and whose result has `type`.
  Atom Add(Statement statement, Value type);
  // The same for a statement copied with other operands, of which more may now be known.
  Atom AddInferringAgain(Statement statement, Value type);
  // Adds any other statement.
  std::vector<Atom> Transfer(Op op, int32_t target, std::span<const Atom> operands,
                             std::span<const Value> result_types);
  std::vector<Atom> Invoke(FamilyId method, Atom closure, std::span<const Atom> arguments);
  Atom Closure(ClosureKindId kind, std::span<const Atom> captures);

  Atom Tuple(std::span<const Atom> items);
  Atom Item(Atom tuple, int64_t index);
  // Loads the references in a value.
  Atom Read(Atom value);
  // `value` as having `type`, checked when run unless that is known to hold.
  Atom Claim(Atom value, Value type);

  // Null for a constant or a parameter. Valid until the next statement is added.
  const Statement* DefinitionOf(Atom atom) const;
  const Statement* DefinitionBy(const ops::Primitive* primitive, Atom atom) const;

  Code Finish(std::vector<Atom> parameters, std::vector<Atom> results);

 private:
  // What is known of an env's entry: nothing, that there is none (a null atom), or its value.
  using Entry = std::optional<Atom>;
  struct EnvIndex {
    absl::flat_hash_map<int32_t, Atom> entries;
    Atom base;  // The env that they were set in.
  };

  Value Infer(const ops::Primitive& primitive, std::span<const Atom> operands);
  bool IsFoldable(const Statement& statement, Value type) const;
  Atom Append(Statement statement, Value type);

  // In rewrites.cc. Each gives a null atom when it does not apply.
  Atom Rewrite(const Statement& statement, Value type);
  Atom RewriteArithmetic(const Statement& statement, Value type);
  Atom RewriteOrigin(Atom reference);
  Atom RewriteEnv(const Statement& statement, Value type);
  Atom Filled(const ops::Primitive* filler, Atom like);
  Entry FindEntry(Atom env, Atom key, int depth);
  const EnvIndex& IndexOf(Atom env);

  Program& program_;
  const Folding folding_;
  ir::Location location_;
  std::string failure_;
  std::vector<Statement> statements_;
  std::vector<int32_t> definitions_;  // By variable: a statement, or none.
  std::vector<ir::NodeId> origins_;
  // From the hash of a statement. Of two that collide, only the later is shared.
  absl::flat_hash_map<size_t, int32_t> shared_;
  int32_t last_write_ = kNone;  // The last statement that may have written a weight.
  absl::flat_hash_map<int32_t, EnvIndex> env_indices_;
};

// Whether every element is known to be `number`.
bool IsFilledWith(Atom atom, double number);

}  // namespace hypha::pipeline::flat

#endif  // HYPHA_PIPELINE_FLAT_BUILDER_H_
