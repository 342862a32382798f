// Writes a program in SSA form as one ONNX graph. exporter.cc has the methods for instructions and
// calls, and loops.cc those for recursion.
//
// ONNX has no calls, so each is written out in place. A branch becomes If, and a recursion Loop.
//
// A closure is the integer `position * kMaxSites + site`. Its site is the place in the graph that
// made it, and keeps what it captured. Its position tells which trip of a loop made it.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_EXPORTER_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_EXPORTER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/onnx/onnx.pb.h"
#include "pipeline/formats/onnx/primitives.h"
#include "pipeline/formats/onnx/recursions.h"
#include "pipeline/formats/onnx/tapes.h"
#include "pipeline/formats/onnx/values.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline::onnx {

// Calls are written out, so a short program can ask for any number of instructions. This is how
// many more than the program's own there may be.
inline constexpr int64_t kMaxAddedInstructions = 1 << 18;
inline constexpr int64_t kMaxSites = int64_t{1} << 31;

class Exporter {
 public:
  explicit Exporter(const ssa::Module& module);

  absl::StatusOr<ir::onnx::proto::Graph> Run() &&;

 private:
  // The values of one call of a function, by variable.
  struct Frame {
    const ssa::Block& block;
    Values values;
  };
  struct Site {
    ssa::ClosureKindId kind = ssa::kNone;
    std::vector<Kept> captures;
  };
  // One way that a call can go.
  struct Target {
    ssa::FunctionId function = ssa::kNone;
    int64_t number = 0;  // What the call's selector is when it goes this way.
    const Site* site = nullptr;
  };
  struct Dispatch {
    Callee callee;
    Values operands;
    std::vector<Target> targets;
    Name selector = Name::kNone;
  };
  // What a loop does with closures. A loop that does all three is refused, since it could call a
  // closure whose site has not been written yet.
  struct ClosureUse {
    bool carries = false;
    bool makes = false;
    bool invokes = false;
  };
  class Recursion;

  // exporter.cc
  absl::StatusOr<Value> AddInput(const std::string& name, ssa::Type type,
                                 const std::optional<ir::Literal>& default_value);
  absl::Status AddOutputs(const Value& value, const std::string& name);
  absl::Status WriteEntry();
  // How many instructions a call of the function writes out at the least.
  int64_t LeastCost(ssa::FunctionId function, int depth = 0);
  absl::StatusOr<Frame> Enter(ssa::FunctionId function, const Values& arguments);
  absl::StatusOr<Values> ValuesOf(std::span<const ssa::Operand> operands, const Frame& frame);
  absl::Status Bind(std::span<const ssa::Operand> variables, Values values, Frame& frame);
  absl::Status WriteInstructions(Frame& frame, size_t begin, size_t end);
  absl::StatusOr<Values> WriteInstruction(const ssa::Instruction& instruction, Values operands);
  absl::StatusOr<Values> WriteFunction(ssa::FunctionId function, const Values& arguments);
  absl::StatusOr<Values> WriteCall(Callee callee, Values operands);
  absl::StatusOr<Values> WriteTargets(const Dispatch& dispatch, std::span<const Target> targets);
  absl::StatusOr<Value> MakeClosure(ssa::ClosureKindId kind, const Values& captures);
  absl::Status NoteClosureUse(bool ClosureUse::* use);
  // The operands of a call, with its selector converted to a bool, or to an i64 counted from 0.
  absl::StatusOr<Values> WithPlainSelector(Callee callee, Values operands);
  absl::StatusOr<Dispatch> PlanDispatch(Callee callee, Values operands);
  // Whether the call goes to one of `targets` before `middle`.
  Name GoesBefore(const Dispatch& dispatch, const Target& middle);
  Values ArgumentsFor(const Dispatch& dispatch, const Target& target);

  // loops.cc
  absl::StatusOr<Values> WriteRecursion(Callee entry, const Values& operands);

  const ssa::Module& module_;
  const Recursions recursions_;
  GraphBuilder graph_;
  ValueWriter values_{module_, graph_};
  PrimitiveWriter primitives_{values_};
  Tapes tapes_{graph_};
  std::deque<Site> sites_;
  std::map<int, ClosureUse> closure_uses_;  // By loop.
  size_t output_count_ = 0;
  int64_t instructions_left_;
  std::map<ssa::FunctionId, int64_t> least_costs_;
  int call_depth_ = 0;
  ir::Location location_;  // Of the instruction that is being written.
};

}  // namespace hypha::pipeline::onnx

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_EXPORTER_H_
