// Expands a call of a composite into straight-line code, for what is known of its arguments.
//
// The composite's graph is evaluated on abstract values. Each primitive that it calls becomes a
// step, typed by that primitive's own inference rule, so later statements can ask about the result.
// Helper graphs are inlined, and `If`, `Map` and `Iterate` are worked out on the way. For example,
// `mindspore.RealDiv` expands to one `Div` for floats, and to a truncating division for integers.

#ifndef HYPHA_OPS_COMPOSITE_COMPOSITES_H_
#define HYPHA_OPS_COMPOSITE_COMPOSITES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abstract/lattice.h"
#include "abstract/value.h"
#include "ir/module.h"
#include "ops/composite/library.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"

namespace hypha::ops {

// Slots are the call's arguments as they were written, then one for each step.
struct Expansion {
  // A slot, or else a primitive used as a value, or else the constant that `type` holds.
  struct Operand {
    int32_t slot = -1;
    Value type;
    const Primitive* primitive = nullptr;
  };

  // Calls `primitive`, or else `foreign`, or else its first operand.
  struct Step {
    const Primitive* primitive = nullptr;
    // An operator of another system, such as `mindspore.Cast`, which a writer passes on by name.
    std::string_view foreign;
    std::vector<Operand> operands;          // A primitive's are in the order of its parameters.
    std::span<const std::string> keywords;  // The names of the last operands of `foreign`.
    Value type;                             // Undetermined unless a primitive's rule gave it.
  };

  std::vector<Step> steps;
  Operand result;
  // The message starts with the composite's name, and blames arguments of the call.
  std::optional<Failure> failure;
};

// The parts that `Map` and `Iterate` may make in one program, since a number in a small file can
// ask for any count. Repeats that are no longer than a rank are not counted.
inline constexpr int64_t kMaxCompositeParts = 1 << 20;

// What an Expansion points to lives as long as this does. Not thread-safe.
class Composites {
 public:
  Composites(const Registry& registry, abstract::Lattice& lattice,
             std::span<const ir::Weight> weights, CompositeLibrary library = CompositeLibrary());

  CompositeLibrary& library() { return library_; }

  // `keywords` names the last arguments. None of the arguments is bottom or poison.
  Expansion Expand(const Composite& composite, std::span<const Value> arguments,
                   std::span<const std::string> keywords = {});

 private:
  class Evaluator;

  const Registry& registry_;
  abstract::Lattice& lattice_;
  std::span<const ir::Weight> weights_;
  CompositeLibrary library_;
  int64_t parts_left_ = kMaxCompositeParts;
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_COMPOSITE_COMPOSITES_H_
