// Finds the values that depend on some parameters of a function, in it and in all that it calls.
//
// A function is analyzed once for all its calls, so a parameter is marked if any call passes it a
// marked value. That keeps the work, and the code that a transform writes, linear in size.

#ifndef HYPHA_PIPELINE_TRANSFORMS_COMMON_DEPENDENCE_H_
#define HYPHA_PIPELINE_TRANSFORMS_COMMON_DEPENDENCE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

class Dependence {
 public:
  enum class Of : uint8_t {
    // A value is marked if its derivative may be other than zero. So is a closure that holds one.
    kTangents,
    // A value is marked if it may change when the elements of the parameters do. A closure is
    // marked only if that may change which function it is.
    kElements,
  };

  Dependence(const ssa::Module& module, Of what, ssa::FunctionId root,
             std::span<const int32_t> parameters);

  bool IsMarked(ssa::FunctionId function, const ssa::Operand& value) const {
    return !value.is_constant() && IsMarked({Place::kVariable, function}, value.variable);
  }
  bool IsParameterMarked(ssa::CalleeSetId id, size_t position) const {
    return IsMarked({Place::kParameter, id}, position);
  }
  bool IsResultMarked(ssa::CalleeSetId id, size_t position) const {
    return IsMarked({Place::kResult, id}, position);
  }
  bool IsCaptureMarked(ssa::ClosureKindId kind, size_t position) const {
    return IsMarked({Place::kCapture, kind}, position);
  }
  bool marks_a_capture() const { return marks_a_capture_; }
  // Whether a marked value decides what some call enters.
  bool marks_a_selector() const { return marks_a_selector_; }

 private:
  enum class Place : uint8_t { kVariable, kParameter, kResult, kCapture };
  using Row = std::pair<Place, int32_t>;  // The id is of a function, a callee set or a kind.
  using Node = int32_t;

  bool IsMarked(Row row, size_t position) const;
  Node NodeAt(Row row, size_t position);
  Node NodeOf(ssa::FunctionId function, const ssa::Operand& value);
  void Link(Node from, Node to);
  void LinkFunction(ssa::FunctionId id);
  void LinkCall(ssa::FunctionId id, const ssa::Instruction& call);
  void LinkOperands(ssa::FunctionId id, std::span<const ssa::Operand> from,
                    std::span<const ssa::Operand> to);
  bool Passes(const ssa::Instruction& instruction) const;
  void Spread(std::vector<Node> pending);

  const ssa::Module& module_;
  const Of what_;
  absl::flat_hash_map<Row, Node> first_nodes_;
  std::vector<bool> is_marked_;  // By node.
  std::vector<std::pair<Node, Node>> edges_;
  std::vector<Node> captures_;
  std::vector<Node> selectors_;
  bool marks_a_capture_ = false;
  bool marks_a_selector_ = false;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_COMMON_DEPENDENCE_H_
