// Keeps weights in a folder, as one .npy file each. weight_files.cc also defines LoadWeights.

#ifndef HYPHA_PIPELINE_WEIGHT_FILES_H_
#define HYPHA_PIPELINE_WEIGHT_FILES_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "ir/module.h"
#include "pipeline/output.h"

namespace hypha::pipeline {

// Makes `folder`. Once `files` commit, it holds a file for each weight that has a value, and none
// for any other weight.
absl::Status SaveWeights(std::span<const ir::Weight> weights, const std::string& folder,
                         PendingFiles& files);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_WEIGHT_FILES_H_
