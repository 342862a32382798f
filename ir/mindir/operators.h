// The names by which MindSpore's operators go. ops/composite/mindspore says what they mean.

#ifndef HYPHA_IR_MINDIR_OPERATORS_H_
#define HYPHA_IR_MINDIR_OPERATORS_H_

#include <span>
#include <string_view>
#include <utility>

namespace hypha::ir::mindir {

// The name that the rules know an operator by, given an older one or one that means the same.
std::string_view CanonicalOperator(std::string_view name);

// Whether the operator handles functions, tuples, shapes or weights. It then needs no rule, since
// it is the primitive of that name.
bool IsStructural(std::string_view name);

// The tables behind those two. A synonym is paired with its canonical name.
std::span<const std::pair<std::string_view, std::string_view>> Synonyms();
std::span<const std::string_view> StructuralOperators();

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_OPERATORS_H_
