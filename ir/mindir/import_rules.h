// What each of MindSpore's operators means in Hypha's primitives.

#ifndef HYPHA_IR_MINDIR_IMPORT_RULES_H_
#define HYPHA_IR_MINDIR_IMPORT_RULES_H_

#include <string_view>

namespace hypha::ir::mindir {

// The name that the rules know an operator by, given an older one or one that means the same.
std::string_view CanonicalOperator(std::string_view name);

// Whether the operator is the primitive of that name, and takes just its inputs.
bool IsSameAsPrimitive(std::string_view name);

// A table for the Expander. A parameter that the node has no input for is read from the attribute
// of its name, which covers the options that became inputs in MindSpore 2.3.
std::string_view ImportRules();

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_IMPORT_RULES_H_
