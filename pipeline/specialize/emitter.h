// Values while they are being specialized, and the code that moves them between layouts.

#ifndef HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_
#define HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "abstract/persistent_map.h"
#include "pipeline/specialize/layout.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

using ssa::Operand;

struct Updates;

// A value during specialization, laid out for `type`. It takes one of four forms: a single operand,
// a list of parts, updates to another tuple, or a choice among functions. A choice is kept open so
// that calling it can become a branch.
struct Tree {
  Value type;
  Operand value;  // The value, or for a choice what selects.
  std::shared_ptr<const std::vector<Tree>> parts;
  std::shared_ptr<const Updates> updates;
  ssa::Selection choice = ssa::Selection::kDirect;
  // How many choices a walk of the tree would meet, up to a ceiling. Parts may be shared, so this
  // can double with each statement.
  int32_t choice_count = 0;

  static Tree Of(Value type, std::vector<Tree> parts);
  bool is_choice() const { return choice != ssa::Selection::kDirect; }
};

// A long tuple with some items replaced. Each TupleSetItem adds to these without copying the tuple.
struct Updates {
  Tree base;
  abstract::PersistentMap<Tree> items;
  int64_t count = 0;
  mutable Operand packed;  // Set by the first Pack, so that later updates can start from there.
};

std::vector<Value> TypesOf(std::span<const Tree> trees);

// Writes the code of one SSA function, in terms of trees.
class Emitter : public ssa::Builder {
 public:
  Emitter(Layout& layout, ir::Location location) : Builder(layout.module()), layout_(layout) {
    MoveTo({location});
  }

  Layout& layout() const { return layout_; }

  // A literal, a weight, a key, or a function that captures nothing.
  Tree Known(Value constant);
  // Returns a stand-in for a value that no run reaches.
  Tree Unreachable(Value type);
  Tree MakeClosure(Value type, std::vector<Tree> captures);
  // Requires Layout::PartsOf(tree.type).
  Tree Part(const Tree& tree, size_t index);
  std::vector<Tree> Parts(const Tree& tree);
  // A tuple with one item replaced, which then has `type`.
  Tree WithPart(const Tree& tuple, size_t index, const Tree& part, Value type);
  // Whether a tuple of this type is best changed by a TupleSetItem that is left for the run.
  bool IsUpdatedWhole(Value type);

  // Lays a value out for a type that is at least as wide.
  Tree Coerce(const Tree& tree, Value type);
  // Applies an annotation, by which analysis has narrowed the value to `refined`. `subject` gives
  // the name that an error calls the value by.
  Tree Refine(const Tree& tree, Value refined, Value declared,
              absl::FunctionRef<ssa::NameId()> subject);
  Tree ReadTree(const Tree& tree);
  // Reads the condition of a Switch. Where its type leaves the size open, having one element is
  // checked.
  Operand Condition(const Tree& tree);
  // `on_true` and `on_false` have one type.
  Tree Select(Operand condition, const Tree& on_true, const Tree& on_false);
  // Fills a value of the shape of `like`. `filler` is "ZerosLike" or "OnesLike".
  Operand Filled(const Tree& like, std::string_view filler);

  Operand Pack(const Tree& tree);
  // Turns each choice in the tree into a boxed closure.
  Tree PackChoices(const Tree& tree);
  std::vector<Operand> Flatten(std::span<const Tree> trees, int64_t limit = kMaxSplitLeaves);
  // Takes the operands of values of these types off the front of `leaves`.
  std::vector<Tree> Unflatten(std::span<const Value> types, std::span<const Operand>& leaves,
                              int64_t limit = kMaxSplitLeaves);

  // These convert to and from the form that values have outside the compiled code: as inputs, as
  // the result, and in calls of graphs that have no body.
  Operand ToExternal(const Tree& tree);
  Tree FromExternal(Operand value, Value type);
  Tree CallExternal(int32_t external, std::span<const Operand> operands, Value type);

 private:
  Operand Box(CallableId callable, std::span<const Tree> captures);
  Operand PackChoice(const Tree& choice);
  Operand PackUpdates(const Tree& tuple);
  void AppendLeaves(const Tree& tree, int64_t limit, std::vector<Operand>& leaves);
  template <typename MakePart>
  Tree Rebuild(Value type, MakePart make_part);

  Layout& layout_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_
