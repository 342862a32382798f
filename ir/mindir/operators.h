// The names by which MindSpore's operators go. ops/composite/mindspore says what they mean.

#ifndef HYPHA_IR_MINDIR_OPERATORS_H_
#define HYPHA_IR_MINDIR_OPERATORS_H_

#include <string_view>

namespace hypha::ir::mindir {

// The name that the rules know an operator by, given an older one or one that means the same.
std::string_view CanonicalOperator(std::string_view name);

// Whether the operator is the primitive of that name, and takes just its inputs.
bool IsSameAsPrimitive(std::string_view name);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_OPERATORS_H_
