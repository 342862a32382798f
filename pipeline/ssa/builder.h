// Writes the code of one function, simplifying each instruction as it arrives: constants fold,
// items of tuples and envs are forwarded, and common subexpressions are shared.

#ifndef HYPHA_PIPELINE_SSA_BUILDER_H_
#define HYPHA_PIPELINE_SSA_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/literal.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Whether a variable whose value is known may be replaced by that constant. Not while a gradient is
// still to be taken: the derivative of `f` at 1.0 would silently become zero.
enum class Folding : uint8_t { kKeepDataFlow, kEverything };

class Builder {
 public:
  explicit Builder(Module& module, Folding folding = Folding::kKeepDataFlow)
      : module_(module), folding_(folding) {}

  Module& module() const { return module_; }
  abstract::Lattice& lattice() const { return module_.lattice; }
  const ops::Primitive* Find(PrimitiveId id) const { return module_.registry.Find(id); }

  // Makes room for about this many instructions, which saves moving those of a long function.
  void Reserve(size_t count) { instructions_.reserve(count); }
  // Sets the source position of the instructions that are added from now on.
  void MoveTo(Position position) { position_ = position; }
  Position position() const { return position_; }

  // A variable that the caller lists among the parameters when it finishes.
  Operand NewVariable(Type type);
  std::vector<Operand> NewVariables(std::span<const Type> types);
  // Names a variable, unless it has a name already.
  void Name(Operand value, NameId name);
  // The constant that `operand` is known to be, if it may be replaced by that.
  Operand Folded(Operand value) const;
  Operand Constant(const ir::Literal& literal) const { return {lattice().Constant(literal)}; }
  Operand Int(int64_t value) const { return Constant(ir::Literal::Int(value)); }
  Operand DType(ir::DType dtype) const { return Constant(ir::Literal::OfDType(dtype)); }
  Operand EmptyEnv() const { return {lattice().Of(Kind::kEnv)}; }

  // Calls a standard primitive, reading references and filling in defaults, and infers its type.
  // When the rule fails this gives poison, and failure() says why. A call that `is_check` runs even
  // if its result is unused, unless it is sure to succeed.
  Operand Call(std::string_view primitive, std::span<const Operand> operands,
               bool is_check = false);
  Operand Call(const ops::Primitive& primitive, std::span<const Operand> operands,
               bool is_check = false);
  Operand Call(std::string_view primitive, std::initializer_list<Operand> operands) {
    return Call(primitive, std::span(operands.begin(), operands.size()));
  }
  // Stops the run with `message` unless `condition` holds.
  void Assert(Operand condition, std::string message);
  const std::string& failure() const { return failure_; }
  // Adds a call of a primitive whose operands are complete and whose result has `type`.
  Operand Add(Instruction instruction, Type type);
  // Like Add, but infers the type again. It is for a copied instruction, whose new operands may be
  // better known than the old ones.
  Operand AddInferringAgain(Instruction instruction, Type type);
  // Adds a call, or the making of a closure.
  std::vector<Operand> EmitCall(Opcode opcode, int32_t target, std::span<const Operand> operands,
                                std::span<const Type> result_types);
  std::vector<Operand> CallFunction(FunctionId function, std::span<const Operand> operands);
  std::vector<Operand> Invoke(CalleeSetId method, Operand closure,
                              std::span<const Operand> arguments);
  Operand Closure(ClosureKindId kind, std::span<const Operand> captures);

  Operand Tuple(std::span<const Operand> items);
  Operand Item(Operand tuple, int64_t index);
  // Loads the references in a value.
  Operand Read(Operand value);
  // These give `value` the type `type`, and add a kCheck unless it is known to have that type.
  // Check is for a claim that the program makes, which must be tested even if the result is unused.
  // Guard is for a type that holds by construction, but that the rules cannot show.
  Operand Check(Operand value, Type type, NameId subject = kNone);
  Operand Guard(Operand value, Type type);
  // Adds a copy of a kCheck whose operand may have been replaced.
  Operand AddCheck(Instruction check, Type type);

  // Returns the instruction that gives `value`, or null for a constant or a parameter. The pointer
  // is valid until the next instruction is added.
  const Instruction* DefinitionOf(Operand value) const;
  const Instruction* DefinitionBy(PrimitiveId primitive, Operand value) const;

  Block Finish(absl::Span<const Operand> parameters, absl::Span<const Operand> results);

 private:
  // What is known of an env's entry: nothing, that there is none (a null operand), or its value.
  using Entry = std::optional<Operand>;
  struct EnvIndex {
    absl::flat_hash_map<int32_t, Operand> entries;
    Operand base;  // The env that they were set in.
  };

  bool IsFoldable(const Instruction& instruction, Type type) const;
  Operand Append(Instruction instruction, Type type);
  Instruction* FindTwin(const Instruction& instruction, Type type);

  // These are defined in rewrites.cc. Each returns a null operand when it does not apply.
  Operand Rewrite(const Instruction& instruction, Type type);
  Operand RewriteArithmetic(const Instruction& instruction, Type type);
  Operand RewriteSize(const Instruction& instruction, Type type);
  Operand ComputeSize(const ir::Dim& size);
  Operand RewriteOrigin(Operand reference);
  Operand RewriteEnv(const Instruction& instruction, Type type);
  Operand Filled(const ops::Primitive* filler, Operand like);
  Entry FindEntry(Operand env, Operand key, int depth);
  const EnvIndex& IndexOf(Operand env);

  Module& module_;
  const Folding folding_;
  Position position_;
  std::string failure_;
  std::vector<Instruction> instructions_;
  absl::InlinedVector<int32_t, 16> definitions_;  // By variable: an instruction, or none.
  absl::InlinedVector<NameId, 16> names_;         // By variable.
  // By variable: the first pure instruction whose newest operand it is, or none.
  absl::InlinedVector<int32_t, 16> first_users_;
  // Finds any other pure instruction by its hash. Of two with one hash, only the later is kept.
  absl::flat_hash_map<size_t, int32_t> shared_;
  int32_t last_write_ = kNone;  // The last instruction that may have written a weight.
  absl::flat_hash_map<int32_t, EnvIndex> env_indices_;
  // The first variable that holds each expression in named sizes, by its type.
  absl::flat_hash_map<Type, Operand> sizes_;
  // For each named size, the first parameter or result of a call that has it, and along which axis.
  absl::flat_hash_map<std::string, std::pair<Operand, int64_t>> named_axes_;
};

// Whether the type gives the value, so that a constant can stand for it.
bool IsKnownWhole(Type type);
// Whether every element is known to be `number`.
bool IsFilledWith(Operand value, double number);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_BUILDER_H_
