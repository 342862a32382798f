// The values that --random makes up.

#ifndef HYPHA_TOOLS_CLI_RANDOM_H_
#define HYPHA_TOOLS_CLI_RANDOM_H_

#include <cstdint>
#include <random>

#include "absl/status/statusor.h"
#include "hypha.h"

namespace hypha::cli {

// Floats are drawn uniformly from [-1, 1) and then rounded to their dtype. Integers are 0 or 1, so
// that they can serve as indices. A seed gives the same values on every machine.
class RandomValues {
 public:
  RandomValues(uint64_t seed, ir::SizeBindings sizes, int64_t max_memory);

  absl::StatusOr<ir::Literal> Input(const ir::Type& type) { return Make(type, false); }
  // Divided by the square root of a row's size, so that values stay finite through many layers.
  absl::StatusOr<ir::Literal> Weight(const ir::Type& type) { return Make(type, true); }

 private:
  absl::StatusOr<ir::Literal> Make(const ir::Type& type, bool is_weight);
  absl::StatusOr<ir::Literal> MakeTensor(const ir::Type& type, bool is_weight);
  double Next(ir::DType dtype);

  std::mt19937_64 engine_;
  ir::SizeBindings sizes_;
  int64_t bytes_left_;
};

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_RANDOM_H_
