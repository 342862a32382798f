// Adds a primitive from outside Hypha, Softplus(x) = log(1 + exp(x)), and differentiates it twice.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "hypha.h"

namespace {

absl::StatusOr<hypha::Type> InferSoftplus(const std::vector<hypha::Argument>& arguments) {
  const hypha::Type& x = arguments[0].type;
  if (x.kind() == hypha::ir::TypeKind::kTensor && x.dtype() == hypha::DType::kF32) return x;
  return absl::InvalidArgumentError("x must be a tensor of f32, but is " + x.ToString());
}

// Written in primitives, so it has a gradient itself.
void SoftplusGradient(hypha::Gradient& g) {
  g.Pass(0, g.Call("Mul", {g.dy(), g.Call("Sigmoid", {g.x(0)})}));
}

// The rule has accepted the argument, and the result is there, with the type that it gave.
absl::Status RunSoftplus(hypha::KernelCall& call) {
  const std::span<const float> x = hypha::Elements<float>(call.arguments()[0]).value();
  const std::span<float> y = call.Output<float>().value();
  for (size_t i = 0; i < x.size(); ++i) {
    y[i] = std::max(x[i], 0.0F) + std::log1p(std::exp(-std::abs(x[i])));
  }
  return absl::OkStatus();
}

absl::StatusOr<hypha::Literal> Differentiate() {
  const hypha::Primitive softplus = {.name = "Softplus",
                                     .parameters = {"x"},
                                     .infer = InferSoftplus,
                                     .gradient = SoftplusGradient,
                                     .kernel = RunSoftplus};

  auto module = hypha::ParseModule(R"(
    graph @main() {
      %x = f32[3]{-2, 0, 2}
      return (Softplus(%x), Grad(Softplus)(%x), Grad(Grad(Softplus))(%x))
    })");
  if (!module.ok()) return module.status();
  auto program = hypha::Compile(*std::move(module), {.primitives = {softplus}});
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
