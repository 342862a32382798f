// An embedder's primitive may throw. Under --config=asan, this also shows that nothing leaks.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"

namespace hypha {
namespace {

using ::testing::HasSubstr;

Primitive Faulty() {
  return {.name = "Faulty",
          .parameters = {"x"},
          .infer = [](const std::vector<Argument>& arguments) { return arguments[0].type; }};
}

absl::StatusOr<Program> CompileWith(const Primitive& primitive, const std::string& body) {
  return Compile(ParseModule("graph @f(%x) { return ReduceSum(Faulty(Reshape(%x, (2, -1)))) }\n"
                             "graph @main(%x: f32[N]) { return " +
                             body + " }")
                     .value(),
                 {.primitives = {primitive}});
}

// The run ends as after any error: it gives up its share of the input, and the program runs again.
TEST(Exceptions, OfAKernelEndTheRun) {
  for (const bool is_in_task : {false, true}) {
    bool throws = true;
    Primitive primitive = Faulty();
    primitive.kernel = [&](KernelCall& call) {
      const std::span<float> y = call.Output<float>().value();
      if (throws && !is_in_task) throw std::runtime_error("no luck");
      call.ParallelFor(std::ssize(y), 1e6, [&](int64_t begin, int64_t end) {
        if (throws && end == std::ssize(y)) throw std::runtime_error("no luck");
        for (int64_t i = begin; i < end; ++i) y[i] = 2;
      });
      return absl::OkStatus();
    };
    const Program program = CompileWith(primitive, "@f(%x)").value();
    const auto elements = std::make_shared<const std::vector<float>>(64);
    const auto run = [&] {
      const ir::Tensor x(DType::kF32, {64}, std::as_bytes(std::span(*elements)), elements);
      return program.Run({Literal::OfTensor(x)}, {.threads = MakeThreads(3)});
    };
    const absl::Status status = run().status();
    EXPECT_EQ(status.code(), absl::StatusCode::kUnknown);
    EXPECT_THAT(status.message(), HasSubstr("Faulty: its kernel threw an exception: no luck"));
    EXPECT_EQ(elements.use_count(), 1);
    throws = false;
    EXPECT_EQ(run().value().ToString(), "f32[]{128}");
  }
}

TEST(Exceptions, OfARuleBecomeErrors) {
  Primitive primitive = Faulty();
  primitive.gradient = [](Gradient&) { throw 7; };  // NOLINT(hicpp-exception-baseclass)
  primitive.kernel = [](KernelCall& call) {
    std::ranges::fill(call.Output<float>().value(), 0);
    return absl::OkStatus();
  };
  const Program gradient = CompileWith(primitive, "Grad(@f)(%x)").value();
  EXPECT_THAT(gradient.Run({ParseLiteral("f32[2]{1}").value()}).status().message(),
              HasSubstr("its gradient rule threw an exception"));
  primitive.infer = [](const std::vector<Argument>& arguments) { return arguments.at(1).type; };
  EXPECT_THAT(CompileWith(primitive, "@f(%x)").status().message(),
              HasSubstr("its rule threw an exception"));
}

}  // namespace
}  // namespace hypha
