// Runs inference rules on the actual arguments of a call, so that a backend checks at run time
// what analysis could not, by the same rules and with the same messages.

#ifndef HYPHA_OPS_DEFINITION_CONCRETE_H_
#define HYPHA_OPS_DEFINITION_CONCRETE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/registry.h"

namespace hypha::ops {

// Whether a tensor of this dtype and size could hold an option, so that a run must give its
// elements to the inference rule.
bool IsOptionTensor(ir::DType dtype, int64_t element_count);

struct ConcreteArgument {
  ir::Type type;
  // Give it for scalars, strings, dtypes, small integer tensors, and tuples of these.
  std::optional<ir::Literal> constant;
};

// For primitives on tensors and scalars, not those on functions, weights and keys. Its memory is
// bounded however many shapes it sees. Not thread-safe.
class ConcreteRules {
 public:
  ConcreteRules();
  ~ConcreteRules();

  // `arguments` are bound. The result is static but for sizes that depend on the elements. An
  // error has no place, and starts with the primitive's name.
  absl::StatusOr<ir::Type> ResultType(const Primitive& primitive,
                                      std::span<const ConcreteArgument> arguments);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_CONCRETE_H_
