#include "pipeline/analysis/mismatches.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/spelling.h"

namespace hypha::pipeline {

ops::Failure BrokenAnnotation(const Solution& solution, const Context& context, Value value) {
  const Body& body = *context.body;
  const Step& step = body.steps[context.steps_reached()];
  const ir::Type& annotation = *step.annotation;
  // This is how the parser writes a pattern such as (%a, %b).
  if (annotation.kind() == ir::TypeKind::kTuple &&
      annotation.items() == std::vector<ir::Type>(annotation.items().size())) {
    return {.message = absl::StrCat("expected a tuple of ",
                                    ir::CountOf(std::ssize(annotation.items()), "item"),
                                    ", but this is ", value.Brief()),
            .blamed = {0}};
  }
  const std::string subject = step.node == kNoNode
                                  ? absl::StrCat("the result of ", solution.Describe(context))
                                  : solution.NameOf(body, body.SlotOf(context.steps_reached()));
  return {.message = absl::StrCat(subject, " is declared ", annotation.ToShortString(), " but is ",
                                  value.Brief()),
          .blamed = {0}};
}

ops::Failure BranchesDiffer(abstract::Lattice& lattice, Value left, Value right) {
  const abstract::Conflict conflict = lattice.FindConflict(left, right);
  std::string hint = "make them return the same structure";
  if (conflict.left.is_numeric() && conflict.right.is_numeric()) {
    hint = conflict.left.kind() == conflict.right.kind()
               ? "Cast one of them"
               : "one is a scalar and one a tensor: use ScalarToTensor or ZerosLike for the scalar";
  }
  return {.message = absl::StrCat("the branches of this call give different types",
                                  conflict.path.empty() ? "" : " at ", conflict.path, ": ",
                                  conflict.left.Brief(), " and ", conflict.right.Brief()),
          .hint = std::move(hint)};
}

}  // namespace hypha::pipeline
