#include "ir/verifier.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "ir/builder.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

// weight %w: f32[2]
// graph @main(%x) { %1 = Add(%x, 1)  graph @inner() { return %1 }  return @inner() }
// graph @other(%y) { return %y }
Module SoundModule() {
  Builder builder;
  builder.AddWeight({.name = "w", .type = Type::Tensor(DType::kF32, Shape({Dim(2)}))});
  const GraphId main = builder.AddGraph("main");
  const Operand x = builder.AddParameter(main, "x");
  const Operand sum = builder.Call(main, "Add", {x, builder.AddLiteral(Literal::Int(1))});
  const GraphId inner = builder.AddGraph("inner", main);
  builder.Return(inner, sum);
  builder.Return(main, builder.Call(main, Operand::OfGraph(inner), {}));
  const GraphId other = builder.AddGraph("other");
  builder.Return(other, builder.AddParameter(other, "y"));
  return std::move(builder).Finish();
}

Type DeepType() {
  Type type;
  for (int i = 0; i <= kMaxNesting; ++i) type = Type::Tuple({type, type});
  return type;
}

// Each way to damage a module by hand is refused, with its cause.
TEST(VerifierTest, RefusesEachFault) {
  ASSERT_TRUE(Verify(SoundModule()).ok());
  const std::pair<std::string, void (*)(Module&)> faults[] = {
      {"does not exist", [](Module& m) { m.nodes[1].arguments[1].index = 9; }},
      {"does not exist", [](Module& m) { m.graphs[0].statements.push_back(-1); }},
      {"before it is defined", [](Module& m) { m.nodes[1].arguments[0] = Operand::OfNode(2); }},
      {"before it is defined", [](Module& m) { m.nodes[1].arguments[0] = Operand::OfNode(1); }},
      {"which it captures", [](Module& m) { m.graphs[0].statements = {2, 1}; }},
      {"not visible in @other", [](Module& m) { m.graphs[2].result = Operand::OfNode(0); }},
      {"not visible in @other", [](Module& m) { m.graphs[2].result = Operand::OfGraph(1); }},
      {"wrongly listed", [](Module& m) { m.graphs[0].statements.push_back(1); }},
      {"belongs to no graph", [](Module& m) { m.nodes.emplace_back(); }},
      {"does not come after", [](Module& m) { m.graphs[0].parent = 1; }},
      {"returns nothing", [](Module& m) { m.graphs[0].result.reset(); }},
      {"does not match", [](Module& m) { m.graphs[0].signature.clear(); }},
      {"more keywords", [](Module& m) { m.nodes[2].keywords = {"a"}; }},
      {"not a top-level", [](Module& m) { m.entry = 1; }},
      {"name of a primitive", [](Module& m) { m.primitives[0] = "a b"; }},
      {"defined twice", [](Module& m) { m.weights.push_back(m.weights[0]); }},
      {"tensor type", [](Module& m) { m.weights[0].type = Type(); }},
      {"its value is f32[3]",
       [](Module& m) { m.weights[0].value = Tensor(DType::kF32, {3}, "abcd"); }},
      {"needs 8 bytes", [](Module& m) { m.weights[0].value = Tensor(DType::kF32, {2}, "abc"); }},
      {"neither 0 nor 1",
       [](Module& m) { m.literals[0] = Literal::OfTensor({DType::kBool, {}, "a"}); }},
      {"negative size",
       [](Module& m) { m.weights[0].type = Type::Tensor(DType::kF32, Shape({Dim(-1)})); }},
      {"nested more", [](Module& m) { m.nodes[0].annotation.type = DeepType(); }},
      {"source is null", [](Module& m) { m.source = nullptr; }},
  };
  for (const auto& [words, damage] : faults) {
    Module module = SoundModule();
    damage(module);
    const std::string message(Verify(module).message());
    EXPECT_TRUE(absl::StrContains(message, words)) << words << " is not in: " << message;
  }
}

// A capture reaches through 100,000 graphs that call one another, nested or side by side.
TEST(CapturedValuesTest, FollowsLongChains) {
  constexpr int kLength = 100'000;
  for (const bool is_nested : {false, true}) {
    Builder builder;
    const GraphId main = builder.AddGraph("main");
    const Operand x = builder.AddParameter(main, "x");
    GraphId caller = main;
    for (int i = 0; i < kLength; ++i) {
      const GraphId callee = builder.AddGraph("link", is_nested ? caller : main);
      builder.Return(caller, Operand::OfGraph(callee));
      caller = callee;
    }
    builder.Return(caller, x);
    ASSERT_TRUE(Verify(builder.module()).ok());
    std::vector<std::vector<NodeId>> expected(kLength + 1, {x.index});
    expected[main].clear();
    EXPECT_EQ(CapturedValues(builder.module()), expected);
  }
}

// The entry is the named graph, else the module's own, else main; a miss lists the choices.
TEST(FindEntryTest, Chooses) {
  Module module = SoundModule();
  EXPECT_EQ(*FindEntry(module), 0);
  EXPECT_EQ(*FindEntry(module, "other"), 2);
  EXPECT_TRUE(absl::StrContains(FindEntry(module, "inner").status().message(), "main, other"));
  module.entry = 2;
  EXPECT_EQ(*FindEntry(module), 2);
}

}  // namespace
}  // namespace hypha::ir
