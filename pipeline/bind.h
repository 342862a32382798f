// Matches the values that a caller gives for a run with the inputs of the program.

#ifndef HYPHA_PIPELINE_BIND_H_
#define HYPHA_PIPELINE_BIND_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pipeline/pipeline.h"
#include "pipeline/stages.h"

namespace hypha::pipeline {

// Returns a value for each input: from `first` by position, from `named`, or else its constant or
// default. Plain numbers are converted to the types of their inputs.
absl::StatusOr<std::vector<Literal>> BindInputs(const RunInterface& interface,
                                                const NamedValues& named,
                                                std::span<const Literal> first);

// `first` as it is, and then the constants or defaults of the inputs that follow.
absl::StatusOr<std::vector<Literal>> WithDefaults(const RunInterface& interface,
                                                  std::vector<Literal> first);

// Fails if an input that was compiled as a constant has another value. Requires every input.
absl::Status CheckConstants(const RunInterface& interface, std::span<const Literal> inputs);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_BIND_H_
