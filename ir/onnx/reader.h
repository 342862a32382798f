// Reads an ONNX model into a module, in which each node calls a composite such as `onnx.Conv`.
// docs/composites.md gives the rules by which inputs and attributes become its arguments.

#ifndef HYPHA_IR_ONNX_READER_H_
#define HYPHA_IR_ONNX_READER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "ir/module.h"

namespace hypha::ir::onnx {

// The parameters of the composite that has this name, or null if there is none.
using CompositeFinder = absl::FunctionRef<const std::vector<Parameter>*(std::string_view name)>;

// The module passes Verify. Its tensors may keep the model's files mapped.
absl::StatusOr<Module> ReadModel(const std::string& path, CompositeFinder find);

// The same for a model with no external data. `path` is only for messages.
absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path,
                                  CompositeFinder find);

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_READER_H_
