#include "pipeline/transforms/expand.h"

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "pipeline/transforms/reverse/reverse.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Opcode;

// The callee sets that await a transform, each with the place of an instruction that asks for it.
using Requests = std::map<CalleeSetId, ir::Location>;

struct TransformDefinition {
  std::string_view name;  // As the language spells it.
  std::map<CalleeSetId, FunctionId> (*write)(ssa::Module&, const Requests&);
};

// By ssa::TransformKind.
constexpr TransformDefinition kTransforms[] = {{"J", WriteReverseMode}};

const TransformDefinition& DefinitionOf(ssa::TransformKind kind) {
  return kTransforms[static_cast<int>(kind)];
}

Requests FindRequests(const ssa::Module& module) {
  Requests requests;
  for (const ssa::Function& function : module.functions) {
    for (const ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.opcode != Opcode::kTransform) continue;
      requests.emplace(instruction.target, instruction.position.location);
    }
  }
  return requests;
}

// For each function, a request that it makes or whose result it calls, directly or through other
// functions. Such a function cannot be transformed yet. The others have none.
std::vector<CalleeSetId> FindObstacles(const ssa::Module& module, const Requests& requests) {
  std::vector<CalleeSetId> obstacles(module.functions.size(), ssa::kNone);
  std::vector<FunctionId> pending;
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    for (const ssa::Instruction& instruction : module.functions[id].block.instructions) {
      if (instruction.opcode != Opcode::kTransform && instruction.opcode != Opcode::kInvoke)
        continue;
      if (!requests.contains(instruction.target)) continue;
      obstacles[id] = instruction.target;
      pending.push_back(id);
      break;
    }
  }
  const std::vector<std::vector<FunctionId>> callers = module.Callers();
  while (!pending.empty()) {
    const FunctionId callee = pending.back();
    pending.pop_back();
    for (const FunctionId caller : callers[callee]) {
      if (obstacles[caller] != ssa::kNone) continue;
      obstacles[caller] = obstacles[callee];
      pending.push_back(caller);
    }
  }
  return obstacles;
}

}  // namespace

absl::Status ExpandInnermostTransforms(ssa::Module& module) {
  const Requests requests = FindRequests(module);
  const std::vector<CalleeSetId> obstacles = FindObstacles(module, requests);
  const auto obstacle_of = [&](CalleeSetId id) {
    return obstacles[module.callee_sets[id].pending->subject];
  };

  std::map<ssa::TransformKind, Requests> ready;
  for (const auto& [id, location] : requests) {
    if (obstacle_of(id) == ssa::kNone) ready[module.callee_sets[id].pending->kind][id] = location;
  }
  if (ready.empty() && !requests.empty()) {
    CalleeSetId cyclic = requests.begin()->first;
    for (std::set<CalleeSetId> seen; seen.insert(cyclic).second;) cyclic = obstacle_of(cyclic);
    const ssa::PendingTransform& pending = *module.callee_sets[cyclic].pending;
    return ir::ErrorAt(
        *module.source, requests.at(cyclic),
        absl::StrCat(pending.subject_name.empty() ? "the function that is differentiated here"
                                                  : pending.subject_name,
                     " reaches ", DefinitionOf(pending.kind).name,
                     " of itself, so the order of its derivative is not known until it runs"),
        "make the condition that ends this recursion a constant");
  }

  std::map<CalleeSetId, FunctionId> written;
  for (const auto& [kind, some] : ready) written.merge(DefinitionOf(kind).write(module, some));
  for (ssa::Function& function : module.functions) {
    for (ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.opcode != Opcode::kTransform || !written.contains(instruction.target))
        continue;
      instruction.opcode = Opcode::kCall;
      instruction.target = written.at(instruction.target);
    }
  }
  for (const auto& [id, function] : written) module.callee_sets[id].pending.reset();
  return absl::OkStatus();
}

}  // namespace hypha::pipeline
