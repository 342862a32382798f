// Decides which envs split_envs.h replaces by their entries.
//
// A *place* is a variable, a position in a signature, or a capture of a kind of closure. The places
// that an env can flow between form a group, and all the envs of a group are split in the same way.

#ifndef HYPHA_PIPELINE_PASSES_ENV_FLOW_H_
#define HYPHA_PIPELINE_PASSES_ENV_FLOW_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "pipeline/ssa/module.h"
#include "pipeline/ssa/partition.h"

namespace hypha::pipeline {

inline bool IsEnv(const ssa::Operand& value) { return value.type.Is(ssa::Kind::kEnv); }

class EnvFlow {
 public:
  // The type of each entry that is read, by key.
  using Entries = std::map<int32_t, ssa::Type>;

  explicit EnvFlow(const ssa::Module& module);

  int32_t VariablePlace(ssa::FunctionId id, const ssa::Operand& value) const {
    return functions_[id] + value.variable;
  }
  // These give the place of the first parameter, result or capture. The others follow it.
  int32_t ParameterPlace(ssa::CalleeSetId id) const { return callee_sets_[id]; }
  int32_t ResultPlace(ssa::CalleeSetId id) const {
    return callee_sets_[id] + parameter_counts_[id];
  }
  int32_t CapturePlace(ssa::ClosureKindId id) const { return kinds_[id]; }
  // The place to which a call, or the making of a closure, passes one of its operands.
  int32_t OperandPlace(const ssa::Instruction& instruction, int position) const;

  // Returns the entries that a value of this type at this place is split into, or null if it stays
  // whole.
  const Entries* EntriesAt(int32_t place, ssa::Type type);
  // Whether the function takes, makes or passes on an env that is split.
  bool HasSplitEnv(ssa::FunctionId id);

 private:
  // The envs in the group of this place stay whole.
  static constexpr int32_t kKept = 0;

  struct Access {
    int32_t place;
    ssa::Type key;
    ssa::Type value;  // What is set, or the default.
    bool is_read;
  };

  size_t NumberPlaces();
  void Link(ssa::FunctionId id, const ssa::Operand& value, int32_t place);
  void LinkAll(ssa::FunctionId id, std::span<const ssa::Operand> values, int32_t first_place);
  void Connect(ssa::FunctionId id);
  void ConnectPrimitive(ssa::FunctionId id, const ssa::Instruction& instruction);
  void CollectEntries();

  const ssa::Module& module_;
  std::vector<int32_t> functions_;  // The first place of each.
  std::vector<int32_t> callee_sets_;
  std::vector<int32_t> parameter_counts_;
  std::vector<int32_t> kinds_;
  ssa::Partition groups_;
  std::vector<int32_t> places_;  // Each place is listed once for each env that goes to it.
  // Function i adds to places_ from first_links_[i] up to first_links_[i + 1].
  std::vector<size_t> first_links_ = {0};
  std::vector<Access> accesses_;
  std::map<int32_t, Entries> entries_;  // By group.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_ENV_FLOW_H_
