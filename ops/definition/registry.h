// Primitives: for each, its signature, effect, inference rule and gradient.

#ifndef HYPHA_OPS_DEFINITION_REGISTRY_H_
#define HYPHA_OPS_DEFINITION_REGISTRY_H_

#include <array>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "abstract/value.h"
#include "ir/binding.h"
#include "ops/definition/primitive_id.h"

namespace hypha::ops {

class Call;
class GradientBuilder;

enum class Effect : uint8_t { kNone, kReads, kWrites };

// How a sensitivity crosses a primitive.
enum class Flow : uint8_t {
  kByRule,      // Through `gradient`. Without one, using the gradient is an error.
  kZero,        // Not at all, as for comparisons and shapes.
  kStructural,  // The compiler itself handles it, as for tuples, functions and references.
};

// What, beside the dtypes of its arguments, decides whether a call fails. The compiler keeps a call
// whose result is unused unless it knows enough of these to be sure that the call succeeds.
enum class FailsOn : uint8_t {
  kOptions,   // The sizes, and the values of scalars, strings and small integer tensors.
  kSizes,     // The sizes alone, as for arithmetic.
  kDivisor,   // The sizes, and a zero in the second argument when the result is an integer.
  kElements,  // Values that only the kernel looks at, such as indices.
};

inline constexpr uint32_t kEveryArgument = UINT32_MAX;

struct Primitive {
  std::string name;
  std::vector<ir::Parameter> params;
  std::string summary;  // One line for the op table.
  // Monotone: less knowledge of the arguments never gives more knowledge of the result, or a new
  // failure. Given static shapes and constant options, it checks all but the elements' values.
  std::function<abstract::Value(Call&)> infer;
  std::function<void(GradientBuilder&)> gradient;
  Flow flow = Flow::kByRule;
  Effect effect = Effect::kNone;
  // Each element of the result depends only on the operands' elements at the same place, after
  // broadcasting. Such calls can share one loop.
  bool is_elementwise = false;
  // A bit for each argument that is passed as it is. References in the others are read first.
  uint32_t keeps_references = 0;
  // Made by the compiler, for gradients mostly, rather than written by people.
  bool is_helper = false;
  FailsOn fails_on = FailsOn::kOptions;
  // Whether an embedder defined it. It may have the name of a standard primitive, so a table that
  // is keyed by name must skip it.
  bool is_custom = false;
  PrimitiveId id = PrimitiveId::kOther;  // Set by the registry.

  bool KeepsReference(int argument) const {
    return keeps_references == kEveryArgument ||
           (argument < 32 && (keeps_references >> argument & 1) != 0);
  }
};

// The name that a standard primitive gets when an embedder's primitive takes its usual one.
std::string DisplacedName(std::string_view name);

// A value: copy the standard one to extend it. Copies share their primitives.
class Registry {
 public:
  // Requires that the name is free.
  void Add(Primitive primitive);
  // Null when there is none.
  const Primitive* Find(std::string_view name) const;
  // The same for code that the compiler writes, which never means an embedder's primitive.
  const Primitive* FindStandard(std::string_view name) const;
  // Null when it has not been added.
  const Primitive* Find(PrimitiveId id) const { return by_id_[static_cast<size_t>(id)]; }
  // In order of name.
  std::vector<const Primitive*> All() const;

 private:
  // Each key is a view of the name in its primitive, which makes a copy cheap.
  absl::flat_hash_map<std::string_view, std::shared_ptr<const Primitive>> primitives_;
  std::array<const Primitive*, std::size(kPrimitiveIds) + 1> by_id_ = {};
};

// Every primitive of the language.
Registry StandardRegistry();

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_REGISTRY_H_
