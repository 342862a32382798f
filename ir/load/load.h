// Reads modules and tensors from files.

#ifndef HYPHA_IR_LOAD_LOAD_H_
#define HYPHA_IR_LOAD_LOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "ir/checkpoint/checkpoint.h"
#include "ir/module.h"
#include "ir/tensor.h"

namespace hypha::ir {

// Reads a program in text form. The module passes Verify.
absl::StatusOr<Module> LoadText(const std::string& path);

// Reads a NumPy .npy file.
absl::StatusOr<Tensor> LoadTensor(const std::string& path);

// Reads a MindSpore .ckpt file.
absl::StatusOr<NamedTensors> LoadCheckpoint(const std::string& path);

}  // namespace hypha::ir

#endif  // HYPHA_IR_LOAD_LOAD_H_
