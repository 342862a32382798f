// Puts a loaded model inside another module, as a function of its weights and its inputs.

#ifndef HYPHA_TOOLS_PYTHON_BINDING_LINK_H_
#define HYPHA_TOOLS_PYTHON_BINDING_LINK_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "hypha.h"

namespace hypha::python {

// `host` was parsed from text, and its graph `stub` has no body. The stub's parameters are one for
// each of the model's weights, and then the inputs that `keywords` names. The model's source is
// appended to the host's, so that an error in the model has a line past the host's own.
absl::Status Link(Module& host, std::string_view stub, const Module& model,
                  const std::vector<std::string>& keywords);

}  // namespace hypha::python

#endif  // HYPHA_TOOLS_PYTHON_BINDING_LINK_H_
