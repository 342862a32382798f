#include "pipeline/transforms/expand.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/transforms/forward/forward.h"
#include "pipeline/transforms/reverse/reverse.h"
#include "pipeline/transforms/vmap/vmap.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Opcode;

// The callee sets that await a transform, each with the place of an instruction that asks for it.
using Requests = std::map<CalleeSetId, ir::Location>;

// For each request that has been met, the function that its instructions now call.
using Written = std::map<CalleeSetId, FunctionId>;

// Each request may copy most of the program, so a round stops after about this many instructions
// and lets the caller see how large the program has become.
constexpr size_t kMostWrittenInOneRound = 1'000'000;

template <FunctionId (*Write)(ssa::Module&, CalleeSetId, ir::Location)>
Written WriteEach(ssa::Module& module, const Requests& requests) {
  Written written;
  size_t instructions = 0;
  for (const auto& [id, location] : requests) {
    size_t next = module.functions.size();
    written[id] = Write(module, id, location);
    for (; next < module.functions.size(); ++next) {
      instructions += module.functions[next].block.instructions.size();
    }
    if (instructions > kMostWrittenInOneRound) break;
  }
  return written;
}

FunctionId CallSubject(ssa::Module& module, CalleeSetId request, ir::Location) {
  const FunctionId subject = module.callee_sets[request].pending->subject;
  module.functions[subject].is_checkpoint = true;
  return subject;
}

FunctionId GiveLastOperands(ssa::Module& module, CalleeSetId request, ir::Location location) {
  const ssa::CalleeSet& signature = module.callee_sets[request];
  ssa::Builder builder(module);
  const std::vector<ssa::Operand> parameters = builder.NewVariables(signature.parameters);
  return module.AddFunction(
      "CustomGradient", location,
      builder.Finish(parameters, std::span(parameters).last(signature.results.size())));
}

struct TransformDefinition {
  std::string_view name;  // As the language spells it.
  Written (*write)(ssa::Module&, const Requests&);
  bool is_last = false;  // Whether it stays until every other has been expanded.
};

// By ssa::TransformKind.
constexpr TransformDefinition kTransforms[] = {
    {"J", WriteReverseMode},
    {"Jvp", WriteEach<WriteForwardMode>},
    {"Vmap", WriteEach<WriteVmap>},
    {"Checkpoint", WriteEach<CallSubject>, /*is_last=*/true},
    {"CustomGradient", WriteEach<GiveLastOperands>, /*is_last=*/true}};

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
    module.functions.PrefetchAfter(id);
    for (const ssa::Instruction& instruction : module.functions[id].block.instructions) {
      if (instruction.opcode != Opcode::kTransform && instruction.opcode != Opcode::kInvoke)
        continue;
      if (!requests.contains(instruction.target)) continue;
      obstacles[id] = instruction.target;
      pending.push_back(id);
      break;
    }
  }
  const ssa::Rows<FunctionId> callers = module.Callers();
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

void Replace(ssa::Module& module, const Written& written) {
  for (ssa::Function& function : module.functions) {
    for (ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.opcode != Opcode::kTransform || !written.contains(instruction.target))
        continue;
      instruction.opcode = Opcode::kCall;
      instruction.target = written.at(instruction.target);
    }
  }
  for (const auto& [id, function] : written) module.callee_sets[id].pending.reset();
}

// A function that writes or prints must run only once, so a checkpoint of it is a plain call.
void DropObservableCheckpoints(ssa::Module& module, Requests& requests) {
  std::vector<bool> is_observable;
  Written written;
  for (const auto& [id, location] : requests) {
    const ssa::PendingTransform& pending = *module.callee_sets[id].pending;
    if (pending.kind != ssa::TransformKind::kCheckpoint) continue;
    if (is_observable.empty()) {
      is_observable = module.FunctionsThatReach(
          [](const ssa::Instruction& instruction) { return instruction.is_observable(); });
    }
    if (is_observable[pending.subject]) written[id] = pending.subject;
  }
  for (const auto& [id, function] : written) requests.erase(id);
  if (!written.empty()) Replace(module, written);
}

absl::Status RefuseCycle(const ssa::Module& module, CalleeSetId request, ir::Location location) {
  const ssa::PendingTransform& pending = *module.callee_sets[request].pending;
  return ir::ErrorAt(
      *module.source, location,
      absl::StrCat(pending.subject_name.empty() ? "the function that is differentiated here"
                                                : pending.subject_name,
                   " reaches ", DefinitionOf(pending.kind).name,
                   " of itself, so the order of its derivative is not known until it runs"),
      "make the condition that ends this recursion a constant");
}

}  // namespace

absl::Status ExpandInnermostTransforms(ssa::Module& module) {
  Requests all = FindRequests(module);
  DropObservableCheckpoints(module, all);
  Requests requests = all;
  std::erase_if(requests, [&](const auto& request) {
    return DefinitionOf(module.callee_sets[request.first].pending->kind).is_last;
  });
  const std::vector<CalleeSetId> obstacles = FindObstacles(module, requests);
  const auto obstacle_of = [&](CalleeSetId id) {
    return obstacles[module.callee_sets[id].pending->subject];
  };

  std::map<ssa::TransformKind, Requests> ready;
  for (const auto& [id, location] : requests.empty() ? all : requests) {
    if (obstacle_of(id) == ssa::kNone) ready[module.callee_sets[id].pending->kind][id] = location;
  }
  if (ready.empty() && !requests.empty()) {
    // A function that reaches Vmap of itself has no fixed number of axes, but a loop needs none.
    Requests batched = requests;
    std::erase_if(batched, [&](const auto& request) {
      return module.callee_sets[request.first].pending->kind != ssa::TransformKind::kVmap;
    });
    if (!batched.empty()) {
      Replace(module, WriteEach<WriteVmapAsLoop>(module, batched));
      return absl::OkStatus();
    }
    CalleeSetId cyclic = requests.begin()->first;
    for (std::set<CalleeSetId> seen; seen.insert(cyclic).second;) cyclic = obstacle_of(cyclic);
    return RefuseCycle(module, cyclic, requests.at(cyclic));
  }

  Written written;
  for (const auto& [kind, some] : ready) written.merge(DefinitionOf(kind).write(module, some));
  Replace(module, written);
  return absl::OkStatus();
}

int PendingOrder(const ssa::Module& module, int most) {
  Requests requests = FindRequests(module);
  std::erase_if(requests, [&](const auto& request) {
    const ssa::TransformKind kind = module.callee_sets[request.first].pending->kind;
    return kind == ssa::TransformKind::kVmap || DefinitionOf(kind).is_last;
  });
  const std::vector<CalleeSetId> obstacles = FindObstacles(module, requests);
  int highest = 0;
  for (const auto& [outermost, location] : requests) {
    int order = 0;
    for (CalleeSetId id = outermost; id != ssa::kNone && order < most; ++order) {
      id = obstacles[module.callee_sets[id].pending->subject];
    }
    highest = std::max(highest, order);
  }
  return highest;
}

}  // namespace hypha::pipeline
