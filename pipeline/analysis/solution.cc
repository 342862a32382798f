#include "pipeline/analysis/solution.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "pipeline/analysis/captures.h"

namespace hypha::pipeline {

std::span<const Target> Context::TargetsOf(int32_t step) const {
  return std::ranges::equal_range(targets, step, {}, &Target::step);
}

void Solution::MakeReferences() {
  for (ir::WeightId id = 0; id < std::ssize(weights); ++id) {
    const Value tensor = lattice.FromType(weights[id].type);
    references.push_back(lattice.Ref(id, tensor, tensor, weights[id].sparse_grad));
  }
}

Arm Solution::ArmOf(const Step& branch, size_t side) const {
  const ir::GraphId graphs[] = {branch.graph, branch.other_graph};
  const size_t counts[] = {captured[graphs[0]].size(), captured[graphs[1]].size()};
  return {graphs[side], 1 + side * counts[0], counts[side], 1 + counts[0] + counts[1]};
}

std::string Solution::Describe(const Context& context) const {
  constexpr size_t kReadableLength = 120;
  std::string types;
  for (const Value input : context.inputs().subspan(context.body->capture_count)) {
    if (types.size() > kReadableLength) {
      types += ", ...";
      break;
    }
    absl::StrAppend(&types, types.empty() ? "" : ", ", input.Brief());
  }
  return absl::StrCat(context.body->graph == ir::kNoGraph ? "" : "@", context.body->name, "(",
                      types, ")");
}

std::string Solution::NameOf(const Body& body, int32_t slot) const {
  const ir::NodeId node = body.NodeAt(slot);
  if (node != kNoNode && !module->nodes[node].name.empty()) {
    return absl::StrCat("%", module->nodes[node].name);
  }
  if (slot < body.capture_count && body.graph != ir::kNoGraph && node == kNoNode) {
    const ir::Operand weight = captured[body.graph][slot];
    return weight == kWeightBundle ? "the weights" : absl::StrCat("%", weights[weight.index].name);
  }
  if (slot >= body.input_count()) {
    const Step& step = body.steps[slot - body.input_count()];
    if (step.kind == StepKind::kWeight) {
      return absl::StrCat("%", weights[body.UsesOf(step).front().constant.identity()].name);
    }
  }
  return slot < body.input_count() ? absl::StrCat("input ", slot, " of ", body.name)
                                   : absl::StrCat("%", slot);
}

}  // namespace hypha::pipeline
