// Values while they are being specialized, and the code that moves them between layouts.

#ifndef HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_
#define HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/flat/builder.h"
#include "pipeline/flat/program.h"
#include "pipeline/specialize/layout.h"

namespace hypha::pipeline {

using flat::Atom;

// A value laid out for `type`: one atom, or its parts, or a choice among functions that is put off
// so that calling it can be a branch.
struct Tree {
  Value type;
  Atom atom;  // The value, or for a choice what selects.
  std::shared_ptr<const std::vector<Tree>> parts;
  flat::Selection choice = flat::Selection::kDirect;

  static Tree Of(Value type, std::vector<Tree> parts) {
    return {type, {}, std::make_shared<const std::vector<Tree>>(std::move(parts))};
  }
  bool is_choice() const { return choice != flat::Selection::kDirect; }
};

std::vector<Value> TypesOf(std::span<const Tree> trees);

// Writes one routine.
class Emitter : public flat::Builder {
 public:
  Emitter(Layout& layout, ir::Location location) : Builder(layout.program()), layout_(layout) {
    MoveTo(location);
  }

  Layout& layout() const { return layout_; }

  // A literal, a weight, a key, or a function that captures nothing.
  Tree Known(Value constant);
  // A value that no run gets as far as.
  Tree Unreachable(Value type);
  Tree MakeClosure(Value type, std::vector<Tree> captures);
  // Requires Layout::PartsOf(tree.type).
  Tree Part(const Tree& tree, size_t index);
  std::vector<Tree> Parts(const Tree& tree);

  // Lays a value out for a type that is at least as wide.
  Tree Coerce(const Tree& tree, Value type);
  // Applies an annotation, which analysis has narrowed the value to `refined` by.
  Tree Refine(const Tree& tree, Value refined, Value declared);
  Tree ReadTree(const Tree& tree);
  // `on_true` and `on_false` have one type.
  Tree Select(Atom condition, const Tree& on_true, const Tree& on_false);
  // ZerosLike or OnesLike.
  Atom Filled(const Tree& like, std::string_view filler);

  Atom Pack(const Tree& tree);
  std::vector<Atom> Flatten(std::span<const Tree> trees, int64_t limit = kMaxSplitLeaves);
  // Takes the atoms of values of these types off the front of `leaves`.
  std::vector<Tree> Unflatten(std::span<const Value> types, std::span<const Atom>& leaves,
                              int64_t limit = kMaxSplitLeaves);

  // To and from values as the outside sees them: inputs, the result, and calls of what has no body.
  Atom ToExternal(const Tree& tree);
  Tree FromExternal(Atom atom, Value type);
  Tree CallExternal(ir::GraphId graph, std::span<const Atom> operands, Value type);

 private:
  Atom Box(FunctionId function, std::span<const Tree> captures);
  Atom PackChoice(const Tree& choice);
  void AppendLeaves(const Tree& tree, int64_t limit, std::vector<Atom>& leaves);
  template <typename MakePart>
  Tree Rebuild(Value type, MakePart make_part);

  Layout& layout_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_EMITTER_H_
