// Draws a module for Graphviz.

#ifndef HYPHA_IR_DOT_DOT_H_
#define HYPHA_IR_DOT_DOT_H_

#include <string>

#include "ir/module.h"

namespace hypha::ir {

// Graphs are clusters, and edges carry the types that the module has. `module` must pass Verify.
std::string PrintDot(const Module& module);

}  // namespace hypha::ir

#endif  // HYPHA_IR_DOT_DOT_H_
