#include "pipeline/ssa/module.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "glog/logging.h"

namespace hypha::ssa {
namespace {

void VerifyFit(const Module& module, const Function& function, std::span<const Operand> values,
               std::span<const Type> types) {
  CHECK_EQ(values.size(), types.size()) << "in @" << function.name;
  for (size_t i = 0; i < values.size(); ++i) {
    CHECK(module.lattice.Join(values[i].type, types[i]))
        << "in @" << function.name << ": " << values[i].type.ToString() << " is passed for "
        << types[i].ToString();
  }
}

void VerifyFunction(const Module& module, const Function& function) {
  std::vector<bool> is_defined(function.block.variable_count());
  const auto define = [&](const Operand& value) { is_defined[value.variable] = true; };
  const auto use = [&](const Operand& value) {
    CHECK(value && (value.is_constant() || is_defined[value.variable])) << "in @" << function.name;
  };
  std::ranges::for_each(function.block.parameters, define);
  for (const Instruction& instruction : function.block.instructions) {
    std::ranges::for_each(instruction.operands, use);
    std::ranges::for_each(instruction.results, define);
    if (!instruction.is_call()) continue;
    const CalleeSet& callee_set = module.callee_sets[module.CalleeSetOf(instruction)];
    VerifyFit(module, function,
              std::span(instruction.operands).subspan(module.FirstArgument(instruction)),
              callee_set.parameters);
    if (instruction.opcode != Opcode::kDifferentiate) {
      VerifyFit(module, function, instruction.results, callee_set.results);
    }
  }
  std::ranges::for_each(function.block.results, use);
  VerifyFit(module, function, function.block.results,
            module.callee_sets[function.callee_set].results);
}

}  // namespace

KnownPrimitives::KnownPrimitives(const ops::Registry& registry)
    : add(registry.Find("Add")),
      env_add(registry.Find("EnvAdd")),
      env_get(registry.Find("EnvGetItem")),
      env_has(registry.Find("EnvHas")),
      env_of(registry.Find("EnvOf")),
      env_set(registry.Find("EnvSetItem")),
      get_item(registry.Find("TupleGetItem")),
      get_origin(registry.Find("GetRefOrigin")),
      identity(registry.Find("Identity")),
      load(registry.Find("Load")),
      make_ref(registry.Find("MakeRef")),
      make_tuple(registry.Find("MakeTuple")),
      mul(registry.Find("Mul")),
      new_env(registry.Find("NewEnv")),
      ones_like(registry.Find("OnesLike")),
      pick(registry.Find("Switch")),
      stop_gradient(registry.Find("StopGradient")),
      zeros_like(registry.Find("ZerosLike")) {}

CalleeSetId Module::AddCalleeSet(Selection selection, std::vector<Type> parameters,
                                 std::vector<Type> results) {
  callee_sets.push_back({selection, std::move(parameters), std::move(results)});
  return static_cast<CalleeSetId>(callee_sets.size()) - 1;
}

FunctionId Module::AddFunction(std::string name, ir::Location location, CalleeSetId callee_set,
                               ClosureKindId closure_kind) {
  const auto id = static_cast<FunctionId>(functions.size());
  functions.push_back({std::move(name), location, callee_set, closure_kind});
  callee_sets[callee_set].members.push_back(id);
  return id;
}

ClosureKindId Module::AddClosureKind(std::span<const Type> captures) {
  ClosureKind& kind = closure_kinds.emplace_back();
  kind.captures.reserve(captures.size());
  for (const Type type : captures) kind.captures.push_back({type, key_count++});
  return static_cast<ClosureKindId>(closure_kinds.size()) - 1;
}

int Module::CaptureCount(FunctionId function) const {
  const ClosureKindId kind = functions[function].closure_kind;
  return kind == kNone ? 0 : static_cast<int>(closure_kinds[kind].captures.size());
}

CalleeSetId Module::CalleeSetOf(const Instruction& call) const {
  if (call.opcode == Opcode::kCall) return functions[call.target].callee_set;
  if (call.opcode != Opcode::kDifferentiate) return call.target;
  return functions[callee_sets[call.target].pullback_of].callee_set;
}

int Module::FirstArgument(const Instruction& call) const {
  if (call.opcode == Opcode::kCall) return CaptureCount(call.target);
  return call.opcode == Opcode::kDifferentiate ? 0 : 1;
}

std::vector<std::vector<FunctionId>> Module::Callers() const {
  std::vector<std::vector<FunctionId>> callers(functions.size());
  for (FunctionId caller = 0; caller < std::ssize(functions); ++caller) {
    for (const Instruction& instruction : functions[caller].block.instructions) {
      ForEachCallee(instruction, [&](FunctionId callee) { callers[callee].push_back(caller); });
    }
  }
  return callers;
}

bool Module::HasUnexpandedGradient() const {
  return std::ranges::any_of(functions, [](const Function& function) {
    return std::ranges::count(function.block.instructions, Opcode::kDifferentiate,
                              &Instruction::opcode) > 0;
  });
}

size_t Module::InstructionCount() const {
  size_t count = 0;
  for (const Function& function : functions) count += function.block.instructions.size();
  return count;
}

std::vector<Type> TypesOf(std::span<const Operand> values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Operand& value : values) types.push_back(value.type);
  return types;
}

void Verify(const Module& module) {
  for (const CalleeSet& callee_set : module.callee_sets) {
    for (const FunctionId member : callee_set.members) {
      const Function& function = module.functions[member];
      VerifyFit(module, function,
                std::span(function.block.parameters).subspan(module.CaptureCount(member)),
                callee_set.parameters);
      VerifyFunction(module, function);
    }
  }
}

}  // namespace hypha::ssa
