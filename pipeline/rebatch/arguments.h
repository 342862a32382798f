// Finds the arguments of a call by the names of their parameters.

#ifndef HYPHA_PIPELINE_REBATCH_ARGUMENTS_H_
#define HYPHA_PIPELINE_REBATCH_ARGUMENTS_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/binding.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ops/composite/library.h"
#include "ops/definition/registry.h"

namespace hypha::pipeline {

// The primitive or the composite that a node calls, without its folder. Empty for any other node.
std::string_view OperatorOf(const ir::Module& module, const ir::Node& node);

// Whether the module calls an operator of ONNX.
bool IsFromOnnx(const ir::Module& module);

// Null unless the operand is a literal.
const ir::Literal* LiteralOf(const ir::Module& module, ir::Operand operand);

// Whether a parameter of this name takes sizes, as the `shape` of Fill does.
bool TakesSizes(std::string_view parameter);

class ArgumentNames {
 public:
  explicit ArgumentNames(const ops::Registry& registry) : registry_(registry) {}

  // One for each argument. It is empty where the callee is a graph, or is unknown.
  std::vector<std::string_view> Of(const ir::Module& module, const ir::Node& node);

 private:
  const ops::Registry& registry_;
  ops::CompositeLibrary library_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_ARGUMENTS_H_
