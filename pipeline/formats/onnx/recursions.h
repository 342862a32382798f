// Finds the recursions of a program, and what it takes to write each as a loop.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_RECURSIONS_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_RECURSIONS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/ssa/module.h"

namespace hypha::pipeline::onnx {

// What a call enters: one function, or a callee set whose member the call's first operand chooses.
struct Callee {
  bool is_set = false;
  int32_t id = 0;

  static Callee Of(const ssa::Instruction& call) {
    return {call.opcode != ssa::Opcode::kCall, call.target};
  }
  friend auto operator<=>(const Callee&, const Callee&) = default;
};

// A callee at which a trip of the loop starts.
struct Header {
  Callee callee;
  // For each operand of a call: the operand of the first call that it always is, if there is one.
  std::vector<std::optional<size_t>> invariants;
};

class Recursions {
 public:
  explicit Recursions(const ssa::Module& module);

  std::vector<ssa::FunctionId> Members(Callee callee) const;
  // The types of a call's operands, the one that chooses included.
  std::vector<ssa::Type> OperandTypes(Callee callee) const;
  const ssa::Types& ResultTypes(Callee callee) const;

  // Whether each of the two can lead to the other. A callee that is recursive does so for itself.
  bool AreMutuallyRecursive(Callee a, Callee b) const;
  // The positions of the instructions by which a function goes on with the recursion of `entry`.
  std::vector<size_t> RecursiveCalls(ssa::FunctionId function, Callee entry) const;
  // Each cycle through the recursion of `entry` passes one of these. The first is `entry` itself.
  std::vector<Header> Headers(Callee entry) const;

 private:
  std::vector<Callee> Successors(Callee callee) const;
  // Walks depth first from `start`, and gives the callees in the order in which they are left. With
  // `cycle_heads`, it stays within the recursion of `start`, and adds each that closes a cycle.
  std::vector<Callee> Walk(Callee start, std::vector<Callee>* cycle_heads) const;

  const ssa::Module& module_;
  // Maps each recursive callee to the one callee that stands for its whole recursion.
  std::map<Callee, Callee> components_;
};

}  // namespace hypha::pipeline::onnx

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_RECURSIONS_H_
