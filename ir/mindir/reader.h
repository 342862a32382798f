// Reads a model that MindSpore saved, of any release from 1.1 on.

#ifndef HYPHA_IR_MINDIR_READER_H_
#define HYPHA_IR_MINDIR_READER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// What a node that calls one of MindSpore's operators becomes.
struct Rule {
  std::string callee;  // A primitive or a composite.
  // Filled from the node's inputs, and then from the attributes of the same names. Null for an
  // operator that Hypha does not know, which is given all of its attributes as keywords.
  const std::vector<Parameter>* parameters = nullptr;
  // Whether the callee itself has these names and defaults. Otherwise each is passed by position.
  bool takes_keywords = false;
};

using RuleFinder = absl::FunctionRef<Rule(std::string_view op)>;

// The module passes ir::Verify. Weights that are stored apart are read from the folder that holds
// `path`.
absl::StatusOr<Module> ReadModel(const std::string& path, RuleFinder find_rule);

// The same for a model in memory, which must hold its own weights. Errors name it as `path`.
absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path,
                                  RuleFinder find_rule);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_READER_H_
