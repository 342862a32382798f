// Builds a module one statement at a time.

#ifndef HYPHA_IR_BUILDER_H_
#define HYPHA_IR_BUILDER_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace hypha::ir {

// The builder checks nothing, so run the verifier on a module that is made from outside input.
class Builder {
 public:
  Builder() = default;
  // Continues to build an existing module.
  explicit Builder(Module module);

  GraphId AddGraph(std::string name, GraphId parent = kNoGraph, Location location = {});
  Operand AddParameter(GraphId graph, Parameter parameter, Annotation annotation = {},
                       Location location = {});
  Operand AddWeight(Weight weight);
  Operand AddLiteral(Literal literal);
  Operand Primitive(std::string_view name);

  // Appends a statement. Set its name, annotation and keywords through node().
  Operand Call(GraphId graph, Operand callee, std::vector<Operand> arguments,
               Location location = {});
  Operand Call(GraphId graph, std::string_view primitive, std::vector<Operand> arguments,
               Location location = {});
  void Return(GraphId graph, Operand result, Location location = {});

  // Valid until the next node is added.
  Node& node(Operand operand) { return module_.nodes[operand.index]; }
  Module& module() { return module_; }
  Module Finish() && { return std::move(module_); }

 private:
  Module module_;
  std::map<std::string, int32_t, std::less<>> primitive_indices_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_BUILDER_H_
