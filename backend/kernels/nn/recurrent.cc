// LSTM and LSTMDerivative. One forward and one backward pass, on jets, serve every order.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/nn/jet.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kLstm;
using ops::kLstmDerivative;

constexpr int kGates = 4;
constexpr std::array<Activation, kGates> kActivations = {Activation::kSigmoid, Activation::kSigmoid,
                                                         Activation::kTanh, Activation::kSigmoid};
enum Gate : uint8_t { kInputGate, kForgetGate, kCandidate, kOutputGate };

// The operands and results of LSTM, in the order of LSTMDerivative's, or their sensitivities.
enum Item : uint8_t { kX, kH, kC, kW, kY, kLastH, kLastC, kItems };
template <typename T>
using Tensors = std::array<Jet<T>, kItems>;

struct Sizes {
  int64_t steps, batch, inputs, hidden, layers, directions;
  bool has_bias;

  int64_t cells() const { return layers * directions; }
};

Sizes ReadSizes(const KernelCall& call, const Value& x, const ops::LstmOptions& options) {
  return {.steps = x.size(0),
          .batch = x.size(1),
          .inputs = x.size(2),
          .hidden = call[options.hidden_size].AsInt(),
          .layers = call[options.num_layers].AsInt(),
          .directions = call[options.bidirectional].AsBool() ? 2 : 1,
          .has_bias = call[options.has_bias].AsBool()};
}

// What one direction of one layer reads and writes. A series has a row for each step and sample.
template <typename T>
struct Cell {
  Jet<T> inputs, outputs;  // Series.
  Jet<T> first_h, first_c, last_h, last_c;
  Jet<T> input_weights, recurrent_weights, bias;
};

// What the forward pass of a cell leaves for the backward pass: two series.
template <typename T>
struct Trace {
  Jet<T> gates, c;
};

template <typename T>
class Lstm {
 public:
  Lstm(KernelCall& call, const Sizes& sizes, int parts)
      : call_(call),
        poller_(call),
        sizes_(sizes),
        parts_(parts),
        rows_(sizes.steps * sizes.batch) {}

  absl::StatusOr<Jet<T>> Zeros(int64_t rows, int64_t columns) {
    const int64_t sizes[] = {parts_, rows, columns};
    HYPHA_ASSIGN_OR_RETURN(memory_.emplace_back(), call_.heap().Tensor(DTypeOf<T>(), sizes));
    T* const data = memory_.back().template mutable_data<T>();
    std::fill_n(data, memory_.back().element_count(), T{0});
    return Jet<T>{{data, rows, columns}, parts_, rows * columns};
  }

  // Computes the results in `values` from its operands. With `sensitivities`, it then computes
  // those of the operands, which start as zero, from those of the results.
  absl::Status Run(const Tensors<T>& values, const Tensors<T>* sensitivities) {
    const int64_t hidden = sizes_.hidden;
    for (Jet<T>* scratch : {&squashed_, &slope_, &saved_}) {
      HYPHA_ASSIGN_OR_RETURN(*scratch, Zeros(sizes_.batch, hidden));
    }
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Cell<T>> cells, CellsOf(values));
    std::vector<Trace<T>> traces;
    for (int64_t index = 0; index < sizes_.cells() && !ShouldStop(); ++index) {
      if (traces.empty() || sensitivities != nullptr) {
        HYPHA_ASSIGN_OR_RETURN(traces.emplace_back().gates, Zeros(rows_, kGates * hidden));
        HYPHA_ASSIGN_OR_RETURN(traces.back().c, Zeros(rows_, hidden));
      }
      Forward(cells[index], traces.back(), IsReversed(index));
    }
    if (sensitivities == nullptr || ShouldStop()) return absl::OkStatus();
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Cell<T>> dcells, CellsOf(*sensitivities));
    for (int64_t index = sizes_.cells() - 1; index >= 0 && !ShouldStop(); --index) {
      Backward(cells[index], traces[index], IsReversed(index), dcells[index]);
    }
    return absl::OkStatus();
  }

 private:
  // The operations on jets tell the poller of their own work, so this adds none.
  bool ShouldStop() { return poller_.ShouldStop(0); }

  bool IsReversed(int64_t cell) const { return cell % sizes_.directions == 1; }

  // Cuts the tensors up, and makes the series that lie between layers.
  absl::StatusOr<std::vector<Cell<T>>> CellsOf(const Tensors<T>& tensors) {
    const int64_t hidden = sizes_.hidden;
    const int64_t width = sizes_.directions * hidden;
    std::vector<Cell<T>> cells(sizes_.cells());
    Jet<T> inputs = tensors[kX].Block(0, rows_, sizes_.inputs);
    for (int64_t layer = 0; layer < sizes_.layers; ++layer) {
      Jet<T> outputs = tensors[kY].Block(0, rows_, width);
      if (layer + 1 < sizes_.layers) {
        HYPHA_ASSIGN_OR_RETURN(outputs, Zeros(rows_, width));
      }
      for (int64_t direction = 0; direction < sizes_.directions; ++direction) {
        const int64_t index = layer * sizes_.directions + direction;
        const auto state = [&](Item item) {
          return tensors[item].Block(index * sizes_.batch * hidden, sizes_.batch, hidden);
        };
        cells[index] = {inputs,        outputs.Columns(direction * hidden, hidden),
                        state(kH),     state(kC),
                        state(kLastH), state(kLastC)};
      }
      inputs = outputs;
    }
    int64_t used = 0;
    const auto take = [&](int64_t rows, int64_t columns) {
      used += rows * columns;
      return tensors[kW].Block(used - rows * columns, rows, columns);
    };
    for (Cell<T>& cell : cells)
      cell.input_weights = take(kGates * hidden, cell.inputs.first.columns);
    for (Cell<T>& cell : cells) cell.recurrent_weights = take(kGates * hidden, hidden);
    for (Cell<T>& cell : cells) cell.bias = take(1, sizes_.has_bias ? kGates * hidden : 0);
    return cells;
  }

  // The rows of a series for the step that is taken in this turn.
  Jet<T> StepOf(const Jet<T>& series, int64_t turn, bool reversed) const {
    return series.Rows((reversed ? sizes_.steps - 1 - turn : turn) * sizes_.batch, sizes_.batch);
  }
  // The state before this turn.
  Jet<T> Before(const Jet<T>& series, const Jet<T>& first, int64_t turn, bool reversed) const {
    return turn == 0 ? first : StepOf(series, turn - 1, reversed);
  }
  Jet<T> GateOf(const Jet<T>& gates, int gate) const {
    return gates.Columns(gate * sizes_.hidden, sizes_.hidden);
  }

  // Leaves tanh(c) in squashed_.
  void Squash(const Jet<T>& c) {
    Transfer(squashed_, Write::kReplace, c);
    Activate(poller_, squashed_, Activation::kTanh, slope_);
  }

  void Forward(const Cell<T>& cell, const Trace<T>& trace, bool reversed) {
    MultiplyMatrices(call_, poller_, trace.gates, Write::kReplace, cell.inputs,
                     cell.input_weights.Transposed());
    if (sizes_.has_bias) Transfer(trace.gates, Write::kAdd, cell.bias);
    for (int64_t turn = 0; turn < sizes_.steps && !ShouldStop(); ++turn) {
      const Jet<T> gates = StepOf(trace.gates, turn, reversed);
      const Jet<T> c = StepOf(trace.c, turn, reversed);
      MultiplyMatrices(call_, poller_, gates, Write::kAdd,
                       Before(cell.outputs, cell.first_h, turn, reversed),
                       cell.recurrent_weights.Transposed());
      for (int gate = 0; gate < kGates; ++gate) {
        Activate(poller_, GateOf(gates, gate), kActivations[gate], slope_);
      }
      MultiplyElements(poller_, c, Write::kReplace, GateOf(gates, kForgetGate),
                       Before(trace.c, cell.first_c, turn, reversed));
      MultiplyElements(poller_, c, Write::kAdd, GateOf(gates, kInputGate),
                       GateOf(gates, kCandidate));
      Squash(c);
      MultiplyElements(poller_, StepOf(cell.outputs, turn, reversed), Write::kReplace,
                       GateOf(gates, kOutputGate), squashed_);
    }
    Transfer(cell.last_h, Write::kReplace,
             Before(cell.outputs, cell.first_h, sizes_.steps, reversed));
    Transfer(cell.last_c, Write::kReplace, Before(trace.c, cell.first_c, sizes_.steps, reversed));
  }

  // Replaces a gate by the sensitivity of its value before activation. The sensitivity of the gate
  // itself is `a` times `b`.
  void PassThroughGate(const Jet<T>& gates, Gate gate, const Jet<T>& a, const Jet<T>& b) {
    Slope(poller_, slope_, kActivations[gate], GateOf(gates, gate));
    MultiplyElements(poller_, slope_, Write::kReplace, slope_, a);
    MultiplyElements(poller_, GateOf(gates, gate), Write::kReplace, slope_, b);
  }

  // Takes dc back over one step, and replaces the gates by their sensitivities.
  void StepBack(const Jet<T>& gates, const Jet<T>& earlier_c, const Jet<T>& c, const Jet<T>& dh,
                const Jet<T>& dc) {
    Squash(c);
    Slope(poller_, slope_, Activation::kTanh, squashed_);
    MultiplyElements(poller_, slope_, Write::kReplace, slope_, GateOf(gates, kOutputGate));
    MultiplyElements(poller_, dc, Write::kAdd, slope_, dh);
    PassThroughGate(gates, kOutputGate, dh, squashed_);

    Transfer(saved_, Write::kReplace, GateOf(gates, kInputGate));
    PassThroughGate(gates, kInputGate, dc, GateOf(gates, kCandidate));
    PassThroughGate(gates, kCandidate, dc, saved_);

    Transfer(saved_, Write::kReplace, GateOf(gates, kForgetGate));
    PassThroughGate(gates, kForgetGate, dc, earlier_c);
    MultiplyElements(poller_, dc, Write::kReplace, dc, saved_);
  }

  // `d` holds the sensitivities of what `cell` holds.
  void Backward(const Cell<T>& cell, const Trace<T>& trace, bool reversed, const Cell<T>& d) {
    const Jet<T>& dh = d.first_h;
    Transfer(dh, Write::kReplace, d.last_h);
    Transfer(d.first_c, Write::kReplace, d.last_c);
    if (sizes_.steps == 0) return;
    for (int64_t turn = sizes_.steps - 1; turn >= 0 && !ShouldStop(); --turn) {
      const Jet<T> gates = StepOf(trace.gates, turn, reversed);
      const Jet<T> c = StepOf(trace.c, turn, reversed);
      Transfer(dh, Write::kAdd, StepOf(d.outputs, turn, reversed));
      StepBack(gates, Before(trace.c, cell.first_c, turn, reversed), c, dh, d.first_c);
      MultiplyMatrices(call_, poller_, dh, Write::kReplace, gates, cell.recurrent_weights);
      // This step's c is not needed again. In its place goes the h that the gates saw.
      Transfer(c, Write::kReplace, Before(cell.outputs, cell.first_h, turn, reversed));
    }
    const Jet<T>& dgates = trace.gates;
    MultiplyMatrices(call_, poller_, d.recurrent_weights, Write::kReplace, dgates.Transposed(),
                     trace.c);
    MultiplyMatrices(call_, poller_, d.input_weights, Write::kReplace, dgates.Transposed(),
                     cell.inputs);
    MultiplyMatrices(call_, poller_, d.inputs, Write::kAdd, dgates, cell.input_weights);
    Transfer(d.bias, Write::kAdd, dgates);
  }

  KernelCall& call_;
  InterruptPoller poller_;
  Sizes sizes_;
  int parts_;
  int64_t rows_;
  std::vector<Value> memory_;
  Jet<T> squashed_, slope_, saved_;  // Each has the sizes of a state.
};

// The passes write only to what is not an argument.
template <typename T>
Jet<T> AsRow(const Value& tensor) {
  return {{const_cast<T*>(tensor.data<T>()), 1, tensor.element_count()}};
}

template <typename T>
absl::Status RunLstm(KernelCall& call) {
  Tensors<T> values;
  for (int item = kX; item < kItems; ++item) {
    values[item] = AsRow<T>(item < kY ? call[item] : call.result().items()[item - kY]);
  }
  *call.output<T>(3) = *call.output<T>(4) = 0;
  const Sizes sizes = ReadSizes(call, call[kLstm.x], kLstm.options);
  return sizes.batch == 0 ? absl::OkStatus() : Lstm<T>(call, sizes, 1).Run(values, nullptr);
}

template <typename T>
absl::Status RunDerivative(KernelCall& call) {
  const int directions = (call.size() - kLstmDerivative.tensors) / kItems - 1;
  Sizes sizes = ReadSizes(call, call[kLstmDerivative.tensors], kLstmDerivative.options);
  if (sizes.batch == 0) sizes.steps = 0;
  Lstm<T> lstm(call, sizes, 1 << directions);
  // The operands and the sensitivities of the results are given; the others are found.
  Tensors<T> given;
  Tensors<T> found;
  for (int item = kX; item < kItems; ++item) {
    const int64_t count = call[kLstmDerivative.tensors + item].element_count();
    HYPHA_ASSIGN_OR_RETURN(given[item], lstm.Zeros(1, count));
    HYPHA_ASSIGN_OR_RETURN(found[item], lstm.Zeros(1, count));
    for (int direction = 0; direction <= directions; ++direction) {
      std::copy_n(call[kLstmDerivative.tensors + direction * kItems + item].data<T>(), count,
                  given[item][(1 << direction) / 2].data);
    }
  }
  Tensors<T> values = given;
  Tensors<T> sensitivities = found;
  std::swap_ranges(values.begin() + kY, values.end(), sensitivities.begin() + kY);
  HYPHA_RETURN_IF_ERROR(lstm.Run(values, &sensitivities));
  for (int item = kX; item < kItems; ++item) {
    const Matrix<T> along_all = found[item][found[item].parts - 1];
    std::copy_n(along_all.data, along_all.columns, call.output<T>(item));
  }
  return absl::OkStatus();
}

}  // namespace

void AddRecurrent(KernelRegistry& kernels) {
  kernels.Add({.name = "LSTM",
               .run = WithComputeDType(Arguments(kLstm.x, kLstm.h, kLstm.c, kLstm.w),
                                       {RunLstm<float>, RunLstm<double>})});
  kernels.Add({.name = "LSTMDerivative",
               .run = WithComputeDType(kEveryArgument << kLstmDerivative.tensors,
                                       {RunDerivative<float>, RunDerivative<double>})});
}

}  // namespace hypha::backend
