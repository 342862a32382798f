// The compiler on a few hundred generated programs, and the checks on compilers with planted bugs.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "abstract/value.h"
#include "gtest/gtest.h"
#include "ir/dim.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "tests/generated/checks.h"
#include "tests/generated/choices.h"
#include "tests/generated/generator.h"

namespace hypha::generated {
namespace {

constexpr uint64_t kPrograms = 400;

std::vector<int> ScriptOf(uint64_t seed) {
  Choices choices(seed);
  Generate(choices);
  return choices.made();
}

std::string TextOf(const std::vector<int>& script) {
  Choices choices(script);
  return Generate(choices).text;
}

Toolchain WithBug(std::string_view name, absl::FunctionRef<void(ops::Primitive&)> plant) {
  Toolchain toolchain;
  ops::Registry primitives;
  for (const ops::Primitive* original : toolchain.primitives.All()) {
    ops::Primitive primitive = *original;
    if (primitive.name == name) plant(primitive);
    primitives.Add(std::move(primitive));
  }
  toolchain.primitives = std::move(primitives);
  return toolchain;
}

std::optional<std::vector<int>> FirstToFail(std::string_view check, const Toolchain& toolchain) {
  for (uint64_t seed = 0; seed < kPrograms; ++seed) {
    if (Check(ScriptOf(seed), toolchain).failed_check == check) return ScriptOf(seed);
  }
  return std::nullopt;
}

// Every check passes, on programs that between them have every feature.
TEST(GeneratedTest, ProgramsPassEveryCheck) {
  const Toolchain toolchain;
  std::set<std::string> features;
  for (uint64_t seed = 0; seed < kPrograms; ++seed) {
    Verdict verdict = Check(ScriptOf(seed), toolchain);
    ASSERT_EQ(verdict.failed_check, "")
        << verdict.detail << "\nTo shrink it: check_programs --seed=" << seed
        << " --count=1 --shrink";
    features.merge(verdict.features);
  }
  for (const char* feature : {"closure",
                              "branch",
                              "nested loop",
                              "long loop",
                              "recursion",
                              "write",
                              "unknown size",
                              "unknown rank",
                              "named size",
                              "empty input",
                              "J of order 2",
                              "J by a weight",
                              "failure",
                              "risk that passes",
                              "compared with differences",
                              "forward mode",
                              "samples under J",
                              "checkpoint under J",
                              "compared with other transforms",
                              "compared through MindIR"}) {
    EXPECT_TRUE(features.contains(feature)) << feature;
  }
}

// A wrong gradient rule is caught by differences, and shrinks to a few lines that use it.
TEST(GeneratedTest, CatchesAndShrinksAWrongGradient) {
  const Toolchain toolchain = WithBug("Tanh", [](ops::Primitive& tanh) {
    tanh.gradient = [](ops::GradientBuilder& g) { g.Pass(0, g.dy() * (1 - g.y())); };
  });
  const std::vector<int> script =
      FirstToFail("differences", toolchain).value_or(std::vector<int>());
  ASSERT_FALSE(script.empty());
  const std::vector<int> shrunk = Shrink(
      script, [](Choices& choices) { Generate(choices); },
      [&](const std::vector<int>& tried) {
        return Check(tried, toolchain).failed_check == "differences";
      });
  EXPECT_LT(shrunk.size(), script.size());
  EXPECT_TRUE(absl::StrContains(TextOf(shrunk), "Tanh"));
}

// A rule that takes an unknown size for a number is caught when a value falls outside its type.
TEST(GeneratedTest, CatchesAnUnsoundRule) {
  const Toolchain toolchain = WithBug("Fill", [](ops::Primitive& fill) {
    fill.infer = [sound = fill.infer](ops::Call& call) {
      const ops::Value result = sound(call);
      if (call.failed() || result.shape() != ir::Shape::UnknownSizes(1)) return result;
      return ops::TensorResult(call, result.dtype(), ir::Shape({ir::Dim(1)}));
    };
  });
  EXPECT_TRUE(FirstToFail("reference", toolchain).has_value());
}

// A join that forgets a reference's key is sound, so only a program that needs the key shows it.
TEST(GeneratedTest, CatchesADroppedKey) {
  const Toolchain toolchain = WithBug("Switch", [](ops::Primitive& pick) {
    pick.infer = [exact = pick.infer](ops::Call& call) {
      const ops::Value result = exact(call);
      if (!result.Is(ops::Kind::kRef)) return result;
      return call.lattice().Ref(abstract::kUnknownIdentity, result.inner(), result.items()[1],
                                result.is_sparse(), result.parts().detached);
    };
  });
  EXPECT_TRUE(FirstToFail("analysis", toolchain).has_value());
}

// A write that the passes take for pure is dropped, and the weights then differ.
TEST(GeneratedTest, CatchesALostWrite) {
  const Toolchain toolchain =
      WithBug("AssignAdd", [](ops::Primitive& assign) { assign.effect = ops::Effect::kNone; });
  EXPECT_TRUE(FirstToFail("machine", toolchain).has_value());
}

// A call that the passes wrongly take to be safe is dropped, and the run then fails to fail.
TEST(GeneratedTest, CatchesALostCheck) {
  const Toolchain toolchain =
      WithBug("FloorDiv", [](ops::Primitive& divide) { divide.fails_on = ops::FailsOn::kSizes; });
  EXPECT_TRUE(FirstToFail("machine", toolchain).has_value());
}

}  // namespace
}  // namespace hypha::generated
