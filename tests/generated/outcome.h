// What a run gave, in a form that can be compared with other runs and with types.

#ifndef HYPHA_TESTS_GENERATED_OUTCOME_H_
#define HYPHA_TESTS_GENERATED_OUTCOME_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "backend/runtime/value.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::generated {

// The result, unless the run failed, and then the final weights.
struct Outcome {
  std::string failure;  // Empty when there was none.
  std::string types;
  std::vector<double> numbers;

  void Append(const backend::Value& value);
};

// Numbers may differ by `tolerance`, relative to their size, and by their own `slack`, if given.
absl::Status Compare(const Outcome& actual, const Outcome& expected, double tolerance,
                     std::span<const double> slack = {});

bool IsWithin(const backend::Value& value, const ir::Type& type, const ir::SizeBindings& sizes,
              std::span<const ir::Weight> weights);

}  // namespace hypha::generated

#endif  // HYPHA_TESTS_GENERATED_OUTCOME_H_
