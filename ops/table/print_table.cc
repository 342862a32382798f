// Prints docs/primitives.md, the table of the primitives in the standard registry.

#include <iostream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ir/binding.h"
#include "ops/composite/library.h"
#include "ops/definition/registry.h"

namespace hypha::ops {
namespace {

constexpr char kIntroduction[] = R"(# Primitives

This page is generated from the registry: `tools/bazel run //ops/table:print_table > docs/primitives.md`.
[The language](language.md) explains types, promotion, weights and gradients.

- Operands of element-wise primitives broadcast as in NumPy, and may be scalars. Integers wrap, and
  dividing one by zero is an error. A function such as `Sqrt` makes an `f32` of an integer tensor,
  and an `f64` of an integer scalar.
- A shape or a list of axes may be an integer, a tuple or a 1-D integer tensor, and need not be
  known until the program runs. A negative axis counts from the end. No axes means all of them.
- A reduction keeps its operand's dtype, so `Cast` a mask before counting it.
- To set the elements that a mask picks, use `Select`, or `ScatterNd(x, NonZero(mask), updates)` for
  updates that are packed. `Concat` appends in place, so a loop can grow a stack in linear time.
- Under *Gradient*, *yes* means that sensitivities pass, and can be differentiated again. *Zero*
  means that none does.
)";

constexpr char kComposites[] = R"(
## Composites

These are [written in the language](composites.md) and expand to primitives. Call one as you would a
primitive, with constant options; to pass one as a function, wrap it in a graph.
)";

constexpr char kHeader[] = "\n| Primitive | Meaning | Gradient |\n|---|---|---|\n";

constexpr char kHelpers[] = R"(
## Helpers

The compiler makes these, mostly for gradients. They appear in what `--emit=ir` prints.
)";

void AppendParameter(std::string* text, const ir::Parameter& parameter) {
  absl::StrAppend(text, parameter.kind == ir::ParameterKind::kRest ? "*" : "", parameter.name);
  if (parameter.default_value) absl::StrAppend(text, "=", parameter.default_value->ToString());
}

std::string Row(const Primitive& primitive) {
  const std::string_view summary = absl::StripSuffix(primitive.summary, ".");
  return absl::StrCat("| `", primitive.name, "(",
                      absl::StrJoin(primitive.params, ", ", AppendParameter), ")` | ",
                      absl::StrReplaceAll(summary, {{"|", "\\|"}}), ". | ",
                      primitive.flow == Flow::kZero ? "zero" : "yes", " |\n");
}

std::string Table(const Registry& registry, bool of_helpers) {
  std::string table = kHeader;
  for (const Primitive* primitive : registry.All()) {
    if (primitive->is_helper == of_helpers) table += Row(*primitive);
  }
  return table;
}

std::string CompositeTable() {
  std::string table = kHeader;
  for (const Primitive& composite : CompositeLibrary().DescribeStandardOperators()) {
    table += Row(composite);
  }
  return table;
}

}  // namespace
}  // namespace hypha::ops

int main() {
  namespace ops = hypha::ops;
  const ops::Registry registry = ops::StandardRegistry();
  std::cout << ops::kIntroduction << ops::Table(registry, /*of_helpers=*/false) << ops::kComposites
            << ops::CompositeTable() << ops::kHelpers << ops::Table(registry, /*of_helpers=*/true);
  return std::cout.flush() ? 0 : 1;
}
