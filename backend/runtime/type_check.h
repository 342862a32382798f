// Checks the values of one run against types, binding each named size where it is first met.

#ifndef HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_
#define HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend {

// For each weight, whether the module can read or write it.
std::vector<bool> WeightsInUse(const ir::Module& module);

class TypeCheck {
 public:
  explicit TypeCheck(const Context& context) : context_(context) {}

  // These failures have places.
  absl::Status CheckStart(ir::GraphId entry, std::span<const Value> inputs,
                          const std::vector<bool>& weights_in_use);
  absl::Status CheckNode(ir::NodeId node, const Value& value);
  absl::Status CheckResult(ir::GraphId graph, const Value& value);
  absl::Status CheckConditions(ir::GraphId entry, std::span<const ir::SizeCondition> conditions);

 private:
  bool Fits(const Value& value, const ir::Type& type);
  bool FitsShape(std::span<const int64_t> sizes, const ir::Shape& shape);
  absl::Status Mismatch(std::string_view what, const Value& value, const ir::Type& type,
                        ir::Location location) const;
  // ", where N is 2", for the bound names in these sizes.
  std::string Where(std::span<const ir::Dim> sizes) const;

  const Context& context_;
  // An expression in names that are not bound is entered under its own text.
  ir::SizeBindings sizes_;
  // While it is set, only sizes that are one name alone are bound.
  bool is_first_look_ = false;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_TYPE_CHECK_H_
