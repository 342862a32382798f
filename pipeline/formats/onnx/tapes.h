// Keeps values for later use outside of the branch or the loop that made them.
//
// A value that a loop makes goes on a tape: an ONNX sequence with one element for each trip. A trip
// that did not make the value adds a stand-in, so a trip has one position on all its loop's tapes.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_TAPES_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_TAPES_H_

#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "pipeline/formats/onnx/values.h"

namespace hypha::pipeline::onnx {

// A value that was kept. Each of its tensors is a constant, or is in a variable, or is on a tape.
struct Kept {
  Value value;  // Without its items, and without its name if it is in a variable.
  std::vector<Kept> items;
  std::optional<Variable> variable;
  std::optional<Variable> tape;
  int loop = 0;  // The one that fills the tape.
};

class Tapes {
 public:
  explicit Tapes(GraphBuilder& graph) : graph_(graph) {}

  // Writes a loop as GraphBuilder does, and lets its body keep values.
  absl::Status Loop(Name limit, std::optional<Variable> goes_on,
                    absl::FunctionRef<absl::Status(Name trip)> body);
  // The numbers of the loops around this place, from the outermost.
  const std::vector<int>& open_loops() const { return open_; }

  // The position of this trip on the tapes of the innermost loop. Requires that there is one.
  Name Position();
  Kept Keep(const Value& value);
  // `position` says which trip made the value, if that trip's loop has ended.
  Value Recall(const Kept& kept, Name position);

 private:
  struct LoopState {
    Depth depth = 0;  // Of its body.
    std::optional<Variable> position;
    std::vector<std::pair<Variable, Variable>> tapes;  // Each with the variable that it takes.
  };

  GraphBuilder& graph_;
  std::deque<LoopState> loops_;
  std::vector<int> open_;
};

}  // namespace hypha::pipeline::onnx

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_TAPES_H_
