#include "pipeline/transforms/common/dependence.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {

using ssa::kNone;
using ssa::Opcode;

Dependence::Dependence(const ssa::Module& module, Of what, ssa::FunctionId root,
                       std::span<const int32_t> parameters)
    : module_(module), what_(what) {
  for (const ssa::FunctionId id : module.ReachableFrom({&root, 1})) LinkFunction(id);
  std::vector<Node> seeds;
  for (const int32_t position : parameters) {
    seeds.push_back(NodeAt({Place::kParameter, module.functions[root].callee_set}, position));
  }
  Spread(std::move(seeds));
  const auto is_marked = [&](Node node) { return node != kNone && is_marked_[node]; };
  marks_a_capture_ = std::ranges::any_of(captures_, is_marked);
  marks_a_selector_ = std::ranges::any_of(selectors_, is_marked);
}

bool Dependence::IsMarked(Row row, size_t position) const {
  const auto first = first_nodes_.find(row);
  return first != first_nodes_.end() && is_marked_[first->second + position];
}

Dependence::Node Dependence::NodeAt(Row row, size_t position) {
  const auto [first, is_new] = first_nodes_.try_emplace(row, is_marked_.size());
  if (is_new) {
    const auto [place, id] = row;
    const size_t length = place == Place::kVariable    ? module_.functions[id].block.names.size()
                          : place == Place::kParameter ? module_.callee_sets[id].parameters.size()
                          : place == Place::kResult    ? module_.callee_sets[id].results.size()
                                                       : module_.closure_kinds[id].captures.size();
    is_marked_.resize(is_marked_.size() + length);
  }
  return first->second + static_cast<Node>(position);
}

// A value that can never be marked has no node.
Dependence::Node Dependence::NodeOf(ssa::FunctionId function, const ssa::Operand& value) {
  if (value.is_constant() || (what_ == Of::kTangents && !ssa::HasTangent(value.type))) return kNone;
  return NodeAt({Place::kVariable, function}, value.variable);
}

void Dependence::Link(Node from, Node to) {
  if (from != kNone && to != kNone) edges_.emplace_back(from, to);
}

// Makes each of `to` depend on all of `from`, through one more node so that the edges stay few.
void Dependence::LinkOperands(ssa::FunctionId id, std::span<const ssa::Operand> from,
                              std::span<const ssa::Operand> to) {
  const auto hub = static_cast<Node>(is_marked_.size());
  is_marked_.push_back(false);
  for (const ssa::Operand& operand : from) Link(NodeOf(id, operand), hub);
  for (const ssa::Operand& result : to) Link(hub, NodeOf(id, result));
}

bool Dependence::Passes(const ssa::Instruction& instruction) const {
  if (instruction.opcode == Opcode::kClosure) return what_ == Of::kTangents;
  if (instruction.primitive == nullptr) return true;
  if (what_ == Of::kTangents) return instruction.primitive->flow != ops::Flow::kZero;
  const std::string_view name = instruction.primitive->name;
  return name != "Shape" && name != "Size" && name != "Rank";
}

void Dependence::LinkFunction(ssa::FunctionId id) {
  const ssa::Function& function = module_.functions[id];
  const ssa::Block& block = function.block;
  const int captures = module_.CaptureCount(id);
  for (int i = 0; i < std::ssize(block.parameters); ++i) {
    Link(i < captures ? NodeAt({Place::kCapture, function.closure_kind}, i)
                      : NodeAt({Place::kParameter, function.callee_set}, i - captures),
         NodeOf(id, block.parameters[i]));
  }
  for (size_t i = 0; i < block.results.size(); ++i) {
    Link(NodeOf(id, block.results[i]), NodeAt({Place::kResult, function.callee_set}, i));
  }
  for (const ssa::Instruction& instruction : block.instructions) {
    const bool is_custom = module_.TransformOf(instruction, ssa::TransformKind::kCustomGradient);
    if (instruction.is_call() && !is_custom) {
      LinkCall(id, instruction);
      continue;
    }
    if (Passes(instruction)) LinkOperands(id, instruction.operands, instruction.results);
    if (instruction.opcode != Opcode::kClosure) continue;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      captures_.push_back(NodeAt({Place::kCapture, instruction.target}, i));
      Link(NodeOf(id, instruction.operands[i]), captures_.back());
    }
  }
}

void Dependence::LinkCall(ssa::FunctionId id, const ssa::Instruction& call) {
  const ssa::CalleeSetId callees = module_.CalleeSetOf(call);
  const int first = module_.FirstArgument(call);
  for (int i = 0; i < std::ssize(call.operands); ++i) {
    const Node operand = NodeOf(id, call.operands[i]);
    if (i >= first) {
      Link(operand, NodeAt({Place::kParameter, callees}, i - first));
    } else if (call.opcode == Opcode::kCall) {
      captures_.push_back(
          NodeAt({Place::kCapture, module_.functions[call.target].closure_kind}, i));
      Link(operand, captures_.back());
    } else if (what_ == Of::kElements) {
      selectors_.push_back(operand);
      LinkOperands(id, {call.operands.data(), 1}, call.results);
    }
  }
  for (size_t i = 0; i < call.results.size(); ++i) {
    Link(NodeAt({Place::kResult, callees}, i), NodeOf(id, call.results[i]));
  }
}

void Dependence::Spread(std::vector<Node> pending) {
  std::ranges::sort(edges_);
  while (!pending.empty()) {
    const Node node = pending.back();
    pending.pop_back();
    if (is_marked_[node]) continue;
    is_marked_[node] = true;
    for (const auto& [from, to] :
         std::ranges::equal_range(edges_, node, {}, &std::pair<Node, Node>::first)) {
      pending.push_back(to);
    }
  }
  edges_ = {};
}

}  // namespace hypha::pipeline
