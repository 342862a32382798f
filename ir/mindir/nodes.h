// What the steps of reading and writing a model ask about the nodes of a module.

#ifndef HYPHA_IR_MINDIR_NODES_H_
#define HYPHA_IR_MINDIR_NODES_H_

#include <string_view>

#include "ir/module.h"
#include "ir/type.h"

namespace hypha::ir::mindir {

// The type that a module records for an operand, or undetermined.
Type RecordedType(const Module& module, Operand operand);

// The primitive that a node calls, or an empty string.
std::string_view PrimitiveOf(const Module& module, const Node& node);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_NODES_H_
