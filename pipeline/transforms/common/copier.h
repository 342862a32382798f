// Declares the copies that a transform makes of functions, one whole callee set at a time, and
// keeps a list of those whose code is still to be written.

#ifndef HYPHA_PIPELINE_TRANSFORMS_COMMON_COPIER_H_
#define HYPHA_PIPELINE_TRANSFORMS_COMMON_COPIER_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

class Copier {
 public:
  // `suffix` ends the name of each copy.
  Copier(ssa::Module& module, std::string suffix) : module_(module), suffix_(std::move(suffix)) {}
  virtual ~Copier() = default;

  ssa::CalleeSetId CopyOfSet(ssa::CalleeSetId id);
  ssa::FunctionId CopyOf(ssa::FunctionId id);
  // Adds a call like `call`, or a checkpoint like it, that enters the copies of its callees.
  std::vector<ssa::Operand> CallCopy(ssa::Builder& builder, const ssa::Instruction& call,
                                     std::span<const ssa::Operand> operands);
  // The next function whose copy has no code yet.
  std::optional<ssa::FunctionId> TakePending();

 protected:
  struct Signature {
    ssa::Types parameters;
    ssa::Types results;
  };

  virtual Signature SignatureOfCopy(ssa::CalleeSetId id) = 0;
  virtual ssa::ClosureKindId KindOfCopy(ssa::ClosureKindId kind) { return kind; }

  ssa::Module& module() const { return module_; }

 private:
  ssa::Module& module_;
  const std::string suffix_;
  absl::flat_hash_map<ssa::CalleeSetId, ssa::CalleeSetId> callee_sets_;
  absl::flat_hash_map<ssa::FunctionId, ssa::FunctionId> functions_;
  std::vector<ssa::FunctionId> pending_;
};

// Adds an instruction as it is, but for its operands, and returns its results.
std::vector<ssa::Operand> AddCopy(ssa::Builder& builder, ssa::Instruction instruction,
                                  std::span<const ssa::Operand> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_COMMON_COPIER_H_
