// LSTM, and its derivatives of every order.
//
// A gradient rule cannot write a loop, so one helper stands for all the derivatives. At the point
// p = (x, h, c, w, dy, dh, dc), let
//
//   f(p) = sum(dy * y) + sum(dh * last_h) + sum(dc * last_c),
//
// where y, last_h and last_c are what LSTM gives. The gradient of f is (dx, dh, dc, dw, y, last_h,
// last_c). LSTMDerivative(..., p, v1, ..., vk) is that gradient, differentiated along each of the
// directions v. Derivatives commute, so that its own gradient with a sensitivity u is, for p, the
// same call with u as one more direction and, for a direction, the same call with u in its place.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {
namespace {

constexpr int kOperands = 4;  // x, h, c and w.
constexpr int kPointSize = 7;
// Each direction triples the work.
constexpr int kMaxDirections = 8;
// So that the number of weights cannot overflow.
constexpr int64_t kMaxSize = 1 << 19;

ir::Dim ReadSize(Call& call, int index) {
  const ir::Dim size = ReadIntegerAtLeast(call, index, 1);
  if (!size.is_constant() || size.value() <= kMaxSize) return size;
  call.FailArgument(index, absl::StrCat("at most ", kMaxSize));
  return ir::Dim::Unknown();
}

ir::Dim ReadFlag(Call& call, int index) {
  const std::optional<bool> flag = ReadBool(call, index);
  return flag ? ir::Dim(*flag ? 1 : 0) : ir::Dim::Unknown();
}

// Checks x, h, c and w, from argument `x` on, and gives the shapes of a point.
std::vector<ir::Shape> ReadPoint(Call& call, int x, const LstmOptions& options) {
  const ir::Dim inputs = ReadSize(call, options.input_size);
  const ir::Dim hidden = ReadSize(call, options.hidden_size);
  const ir::Dim layers = ReadSize(call, options.num_layers);
  const ir::Dim biases = ReadFlag(call, options.has_bias);
  const ir::Dim directions = ReadFlag(call, options.bidirectional) + 1;
  ReadFloatTensor(call, x);
  for (int operand = 1; operand < kOperands; ++operand) ReadTensorLike(call, x + operand, x);

  const ir::Shape series =
      ReadExpectedShape(call, x, ir::Shape({ir::Dim::Unknown(), ir::Dim::Unknown(), inputs}),
                        "as (time, batch, input_size)", options.input_size);
  ir::Shape state({layers * directions, series[1], hidden});
  for (const int index : {x + 1, x + 2}) {
    state =
        ReadExpectedShape(call, index, state, "as (layers * directions, batch, hidden_size)", x);
  }
  const ir::Shape weights = ReadTensor(call, x + 3).shape();
  const ir::Dim count = directions * 4 * hidden *
                        (inputs + (layers - 1) * directions * hidden + layers * (hidden + biases));
  if (!call.RequireEqual(weights.ElementCount(), count)) {
    call.FailArgument(x + 3, absl::StrCat("a tensor of ", count.ToString(), " elements"));
  }
  const ir::Shape outputs({series[0], state[1], directions * state[2]});
  return {series, state, state, weights, outputs, state, state};
}

Value TupleOf(Call& call, int model, std::span<const ir::Shape> shapes) {
  const ir::DType dtype = ReadTensor(call, model).dtype();
  std::vector<Value> items;
  for (const ir::Shape& shape : shapes) items.push_back(TensorResult(call, dtype, shape));
  return call.failed() ? items.back() : call.lattice().Tuple(items);
}

// Dropout acts between layers, so with one layer any rate has no effect.
void CheckDropout(Call& call) {
  const Value rate = ReadNumber(call, kLstm.dropout);
  const bool is_zero = rate.Is(Kind::kScalar) && rate.constant() && !rate.constant()->AsBool();
  if (is_zero || ReadInteger(call, kLstm.options.num_layers) == 1) return;
  call.Fail("dropout between layers is not supported", {kLstm.dropout},
            "give dropout=0.0, or num_layers=1");
}

Value InferLstm(Call& call) {
  std::vector<ir::Shape> shapes = ReadPoint(call, kLstm.x, kLstm.options);
  CheckDropout(call);
  shapes.insert(shapes.end(), 2, ir::Shape({1, 1}));
  return TupleOf(call, kLstm.x, std::span(shapes).subspan(kOperands));
}

Value InferDerivative(Call& call) {
  const int tensors = call.size() - kLstmDerivative.tensors;
  if (tensors == 0 || tensors % kPointSize != 0 || tensors / kPointSize > 1 + kMaxDirections) {
    return call.Fail(absl::StrCat("takes a point and at most ", kMaxDirections, " directions, of ",
                                  kPointSize, " tensors each, but was given ", tensors));
  }
  const std::vector<ir::Shape> shapes =
      ReadPoint(call, kLstmDerivative.tensors, kLstmDerivative.options);
  for (int i = kOperands; i < tensors; ++i) {
    ReadTensorLike(call, kLstmDerivative.tensors + i, kLstmDerivative.tensors);
    ReadExpectedShape(call, kLstmDerivative.tensors + i, shapes[i % kPointSize], "to fit the point",
                      kLstmDerivative.tensors);
  }
  return TupleOf(call, kLstmDerivative.tensors, shapes);
}

void Append(GradientBuilder& g, int first, int count, std::vector<Term>& arguments) {
  for (int index = first; index < first + count; ++index) arguments.push_back(g.x(index));
}

// Passes the first `count` items of a derivative to the arguments from `first` on.
void PassDerivative(GradientBuilder& g, std::span<const Term> arguments, int first, int count) {
  const Term derivative = g.Emit("LSTMDerivative", arguments);
  for (int item = 0; item < count; ++item) {
    if (g.wants(first + item)) g.Pass(first + item, g.Item(derivative, item));
  }
}

void LstmGradient(GradientBuilder& g) {
  std::vector<Term> arguments;
  Append(g, kLstm.options.input_size, /*count=*/kLstmDerivative.tensors, arguments);
  Append(g, kLstm.x, kOperands, arguments);
  for (int item = 0; item < kPointSize - kOperands; ++item) {
    arguments.push_back(g.Item(g.dy(), item));
  }
  PassDerivative(g, arguments, kLstm.x, kOperands);
}

void DerivativeGradient(GradientBuilder& g) {
  for (int first = kLstmDerivative.tensors; first < g.size(); first += kPointSize) {
    std::vector<Term> arguments;
    Append(g, 0, g.size(), arguments);
    if (first != kLstmDerivative.tensors) {
      arguments.erase(arguments.begin() + first, arguments.begin() + first + kPointSize);
    }
    for (int item = 0; item < kPointSize; ++item) arguments.push_back(g.Item(g.dy(), item));
    PassDerivative(g, arguments, first, kPointSize);
  }
}

}  // namespace

void AddRecurrent(Registry& registry) {
  registry.Add({
      .name = "LSTM",
      .params = kLstm.params(),
      .summary = "Runs over `x[time,batch,input_size]`, giving `(y, last h, last c)` and two "
                 "placeholders. `w` holds each input matrix, by layer and then direction, each "
                 "recurrent matrix, and each bias; gates are i, f, g, o. `dropout` "
                 "must be 0 unless there is one layer, where it has no effect.",
      .infer = InferLstm,
      .gradient = LstmGradient,
  });
  registry.Add({
      .name = "LSTMDerivative",
      .params = kLstmDerivative.params(),
      .summary = "Given `x, h, c, w` and the sensitivities of the results of `LSTM`, the "
                 "sensitivities of those four and the results. Each seven tensors more are a "
                 "direction to differentiate that along.",
      .infer = InferDerivative,
      .gradient = DerivativeGradient,
      .is_helper = true,
  });
}

}  // namespace hypha::ops
