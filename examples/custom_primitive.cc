// Adds a primitive from outside Hypha, Softplus(x) = log(1 + exp(x)), and differentiates it twice.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hypha.h"

namespace {

hypha::ops::Value InferSoftplus(hypha::ops::Call& call) {
  if (!call[0].Is(hypha::ops::Kind::kTensor) || call[0].dtype() != hypha::ir::DType::kF32) {
    return call.FailArgument(0, "a tensor of f32");
  }
  return call.lattice().Tensor(call[0].dtype(), call[0].shape());
}

// Written in primitives, so it has a gradient itself.
void SoftplusGradient(hypha::ops::GradientBuilder& g) {
  g.Pass(0, g.dy() * g.Call("Sigmoid", {g.x()}));
}

// The result is already there, with the type that the rule gave.
absl::Status RunSoftplus(hypha::backend::KernelCall& call) {
  const float* x = call[0].data<float>();
  for (int64_t i = 0; i < call[0].element_count(); ++i) {
    call.output<float>()[i] = std::max(x[i], 0.0F) + std::log1p(std::exp(-std::abs(x[i])));
  }
  return absl::OkStatus();
}

absl::StatusOr<hypha::Literal> Differentiate() {
  hypha::CompileOptions options;
  const absl::Status added = options.primitives.Add(
      {.name = "Softplus", .params = {"x"}, .infer = InferSoftplus, .gradient = SoftplusGradient},
      {.run = RunSoftplus});
  if (!added.ok()) return added;

  auto module = hypha::ParseModule(R"(
    graph @main() {
      %x = f32[3]{-2, 0, 2}
      return (Softplus(%x), Grad(Softplus)(%x), Grad(Grad(Softplus))(%x))
    })");
  if (!module.ok()) return module.status();
  auto program = hypha::Compile(*std::move(module), options);
  if (!program.ok()) return program.status();
  return program->Run({});
}

}  // namespace

int main() {
  const absl::StatusOr<hypha::Literal> result = Differentiate();
  if (!result.ok()) {
    std::cerr << result.status().message() << "\n";
    return 1;
  }
  for (const hypha::Literal& item : result->items()) std::cout << item.ToString() << "\n";
  return 0;
}
