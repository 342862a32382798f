// Fills are the constants that repeat a value once for each sample: an initial state of zeros, the
// seed of a gradient, the shape that a class token is broadcast to.

#ifndef HYPHA_PIPELINE_REBATCH_FILLS_H_
#define HYPHA_PIPELINE_REBATCH_FILLS_H_

#include <compare>
#include <cstdint>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/builder.h"
#include "ir/module.h"
#include "pipeline/rebatch/arguments.h"

namespace hypha::pipeline {

// One size in an argument of a call. The argument is a shape, or else a constant or a weight whose
// slices along that axis are all equal.
struct Fill {
  ir::NodeId node;
  int argument;
  int axis;

  friend auto operator<=>(const Fill&, const Fill&) = default;
};

// The sizes in the arguments of a call that could stand for the batch, or a multiple of it.
std::vector<Fill> FindFills(const ir::Module& module, ir::NodeId node, int64_t old_batch,
                            ArgumentNames& names);

// Makes each fill follow the batch size, for which `batch_in` gives an operand in a graph. The
// statements that it adds to the graph are moved to where they are needed.
void RewriteFills(ir::Builder& builder, const std::set<Fill>& fills, int64_t old_batch,
                  absl::FunctionRef<ir::Operand(ir::GraphId)> batch_in);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_FILLS_H_
