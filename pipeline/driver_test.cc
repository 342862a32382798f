#include "pipeline/driver.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "pipeline/raise/raise.h"

namespace hypha::pipeline {
namespace {

absl::StatusOr<Analysis> TryAnalyze(const std::string& text) {
  absl::StatusOr<ir::Module> module = ir::ParseModule(text, "test.anf");
  if (!module.ok()) return module.status();
  return Analyze(std::make_shared<ir::Module>(*std::move(module)), ops::StandardRegistry());
}

Analysis Analyzed(const std::string& text) {
  absl::StatusOr<Analysis> analysis = TryAnalyze(text);
  CHECK(analysis.ok()) << analysis.status().message();
  return *std::move(analysis);
}

ir::Module Compiled(const std::string& text) {
  const auto code = Analyzed(text).Compile({.verify = true});
  CHECK(code.ok()) << code.status().message();
  return ssa::Raise(**code);
}

int64_t Calls(const ir::Module& module, const std::string& primitive) {
  return std::ranges::count_if(module.nodes, [&](const ir::Node& node) {
    return !node.is_parameter && node.callee.kind == ir::OperandKind::kPrimitive &&
           module.primitives[node.callee.index] == primitive;
  });
}

testing::AssertionResult Has(std::string_view text, const std::string& part) {
  if (absl::StrContains(text, part)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

constexpr char kWhileWithWeight[] = R"(
  weight %step: f32[4] = f32[4]{1}
  graph @loop(%i, %end, %ref, %out) {
    graph @body() {
      AssignAdd(%ref, %out)
      return @loop(Add(%i, 1), %end, %ref, Add(%out, %ref))
    }
    graph @exit() { return (%out, GetRefKey(%ref)) }
    return Switch(Less(%i, %end), @body, @exit)()
  }
  graph @main(%end: i64) { return TupleGetItem(@loop(0, %end, %step, f32[4]{0}), 1) })";

// Widening a loop's counter and tensors leaves the weight's key alone, and the specializer finds
// every context that it needs.
TEST(AnalysisTest, WhileLoopKeepsTheKeyOfItsWeight) {
  EXPECT_EQ(Analyzed(kWhileWithWeight).result_constant(), ir::Literal::String("step"));
  EXPECT_EQ(Analyzed(kWhileWithWeight).written_weights(), std::vector<ir::WeightId>{0});
  EXPECT_GT(Calls(Compiled(kWhileWithWeight), "AssignAdd"), 0);
}

// Analysis leaves the module as it was, and gives the same contexts and program every time.
TEST(AnalysisTest, IsRepeatable) {
  const auto module = std::make_shared<ir::Module>(*ir::ParseModule(kWhileWithWeight));
  const std::string source = ir::PrintModule(*module);
  Analysis first = *Analyze(module, ops::StandardRegistry());
  Analysis second = *Analyze(module, ops::StandardRegistry());
  EXPECT_EQ(first.Dump(), second.Dump());
  EXPECT_EQ(ir::PrintModule(ssa::Raise(**first.Compile())),
            ir::PrintModule(ssa::Raise(**second.Compile())));
  EXPECT_EQ(ir::PrintModule(ssa::Raise(**first.Compile())),
            ir::PrintModule(ssa::Raise(**second.Compile())));
  EXPECT_EQ(ir::PrintModule(*module), source);
}

// What a short loop is known to give does not depend on a long one having been analyzed first.
TEST(AnalysisTest, BudgetsDoNotLeakBetweenCalls) {
  EXPECT_EQ(Analyzed(R"(
    graph @count(%i) {
      graph @more() { return Add(1, @count(Add(%i, 1))) }
      graph @done() { return 0 }
      return Switch(Less(%i, 50), @more, @done)()
    }
    graph @main() { return TupleGetItem((@count(0), @count(25)), 1) })")
                .result_constant(),
            ir::Literal::Int(25));
}

// A tuple longer than the budget of trips is still walked to its end.
TEST(AnalysisTest, WalksALongMixedTuple) {
  std::string items;
  for (int i = 0; i < 100; ++i) items += "1, f32[2]{0}, 2.5, ";
  EXPECT_EQ(Analyzed(absl::Substitute(R"(
    graph @total(%t, %i) {
      graph @more() { return Add(Size(TupleGetItem(%t, %i)), @total(%t, Add(%i, 1))) }
      graph @done() { return 0 }
      return Switch(Less(%i, TupleLen(%t)), @more, @done)()
    }
    graph @main() { return @total(($0), 0) })",
                                      items))
                .result_constant(),
            ir::Literal::Int(400));
}

// Values that no primitive builds keep to the limits on tuples too.
TEST(AnalysisTest, BoundsEveryTuple) {
  const auto error_of_chain = [](const std::string& link) {
    std::string text = "graph @all(*%items) { return %items }\ngraph @main(%t0: f32[]) {\n";
    for (int i = 0; i < 300; ++i) {
      absl::SubstituteAndAppend(&text, "%t$0 = ", i + 1);
      absl::SubstituteAndAppend(&text, link, i);
    }
    return std::string(TryAnalyze(text + "return %t300 }").status().message());
  };
  EXPECT_TRUE(Has(error_of_chain("@all(%t$0, %t$0)\n"), "more than 4194304 values"));
  EXPECT_TRUE(Has(error_of_chain("J(Identity)(%t$0)\n"), "more than 200 deep"));
}

// A chain of calls far deeper than the native stack allows is analyzed, differentiated and inlined.
TEST(AnalysisTest, DepthUsesNoNativeStack) {
  constexpr int kDepth = 30'000;
  std::string text = "graph @f0(%x) { return %x }\n";
  for (int i = 1; i <= kDepth; ++i) {
    absl::SubstituteAndAppend(&text, "graph @f$0(%x) { return Sin(@f$1(%x)) }\n", i, i - 1);
  }
  absl::SubstituteAndAppend(&text, "graph @main(%x: f32[2]) { return Grad(@f$0)(%x) }", kDepth);
  const ir::Module module = Compiled(text);
  EXPECT_EQ(module.graphs.size(), 1);
  EXPECT_EQ(Calls(module, "Cos"), kDepth);
}

// Calls that double at each level, each with another constant, end within the budget of contexts.
TEST(AnalysisTest, BoundsTheContextsOfOneGraph) {
  std::string text = "graph @f0(%n) { return %n }\n";
  for (int i = 1; i <= 16; ++i) {
    absl::SubstituteAndAppend(
        &text, "graph @f$0(%n) { return Add(@f$1(Mul(%n, 2)), @f$1(Add(Mul(%n, 2), 1))) }\n", i,
        i - 1);
  }
  EXPECT_LT(Analyzed(text + "graph @main() { return @f16(1) }").context_count(), 30'000);
}

// Conditions on named sizes are listed when every run needs them, and refused when they clash.
TEST(AnalysisTest, CollectsConditionsOnNamedSizes) {
  const Analysis analysis = Analyzed(R"(
    graph @main(%x: f32[2,N], %y: f32[2,M], %c: bool) {
      graph @then() { return MatMul(%y, f32[5,1]{0}) }
      graph @else() { return MatMul(%x, f32[8,1]{1}) }
      return (MatMul(%x, f32[8,1]{0}), Switch(%c, @then, @else)())
    })");
  ASSERT_EQ(analysis.conditions().size(), 1);
  EXPECT_EQ(analysis.conditions()[0].ToString(), "N == 8");
  EXPECT_TRUE(Has(TryAnalyze(R"(graph @main(%x: f32[2,N]) {
                                  return (MatMul(%x, f32[8,1]{0}), MatMul(%x, f32[9,1]{0}))
                                })")
                      .status()
                      .message(),
                  "needs N == 9, but other statements need N == 8"));
}

// An explanation names the widening and the join that lost a size.
TEST(ExplainTest, NamesWhatLostASize) {
  const Analysis analysis = Analyzed(R"(
    graph @main(%x: f32[1,2], %n: i64) {
      graph @loop(%rows, %i) {
        graph @body() { return @loop(Concat((%rows, %x)), Add(%i, 1)) }
        graph @exit() { return %rows }
        return Switch(Less(%i, %n), @body, @exit)()
      }
      %all = @loop(%x, 0)
      return %all
    })");
  const std::string story = *analysis.Explain("all");
  EXPECT_TRUE(Has(story, "%x is f32[1,2]"));
  EXPECT_TRUE(Has(story, "widened from f32[1,2] and f32[2,2]"));
  EXPECT_TRUE(Has(story, "the join of"));
  EXPECT_TRUE(Has(analysis.Dump(), "widened from i64 = 0 and i64 = 1"));
  EXPECT_TRUE(Has(analysis.Explain("rowz").status().message(), "did you mean %rows"));
}

// Constants fold, calls inline, tuples forward, twins merge, and what is unused goes.
TEST(PassesTest, SimplifyAStraightLine) {
  const ir::Module module = Compiled(R"(
    graph @pair(%x, %k) { return (Mul(%x, Add(%k, 1)), Exp(%x)) }
    graph @main(%x: f32[2]) {
      return Add(TupleGetItem(@pair(%x, 2), 0), Mul(%x, 3))
    })");
  EXPECT_EQ(module.graphs.size(), 1);
  EXPECT_EQ(module.graphs[0].statements.size(), 2) << ir::PrintModule(module);
}

// Loads merge only when no write lies between them, and a write stays though nothing uses it.
TEST(PassesTest, KeepEffects) {
  const ir::Module module = Compiled(R"(
    weight %w: f32[] = f32[]{1}
    graph @main() {
      %before = Add(%w, %w)
      Assign(%w, 2)
      return Add(%before, %w)
    })");
  EXPECT_EQ(Calls(module, "Load"), 2);
  EXPECT_EQ(Calls(module, "Assign"), 1);
}

// An env that goes round a loop becomes its entries.
TEST(PassesTest, SplitEnvsInLoops) {
  const ir::Module module = Compiled(R"(
    graph @main(%w: f32[2], %n: i64) {
      graph @loss() { return ReduceSum(Square(%w)) }
      graph @loop(%i, %total) {
        graph @body() {
          %env = TupleGetItem(TupleGetItem(J(@loss)(), 1)(f32[]{1}), 0)
          return @loop(Add(%i, 1), EnvAdd(%total, %env))
        }
        graph @exit() { return %total }
        return Switch(Less(%i, %n), @body, @exit)()
      }
      return EnvGetItem(@loop(0, NewEnv()), Embed(%w), ZerosLike(%w))
    })");
  EXPECT_FALSE(absl::StrContains(ir::PrintModule(module), "env")) << ir::PrintModule(module);
}

constexpr char kRecurrence[] = R"(
  graph @main(%xs: f32[9,2,3], %w: f32[3,3], %n: i64) {
    graph @loss(%w) {
      graph @loop(%i, %h) {
        graph @body() { return @loop(Add(%i, 1), Tanh(Add(MatMul(%h, %w), Gather(%xs, %i)))) }
        graph @exit() { return ReduceSum(%h) }
        return Switch(Less(%i, %n), @body, @exit)()
      }
      return @loop(0, f32[2,3]{1})
    }
    return Grad(@loss)(%w)
  })";

// A loop computes no sensitivity for what it captures, when only an argument's is asked for.
TEST(GradientTest, ComputesOnlyWhatIsAskedFor) {
  const ir::Module module = Compiled(kRecurrence);
  EXPECT_EQ(Calls(module, "AddRows"), 0);
  EXPECT_FALSE(absl::StrContains(ir::PrintModule(module), "Env"));
}

// The gradient of a product of three is two products each way, and nothing else.
TEST(GradientTest, StraightLineIsWhatAPersonWouldWrite) {
  const ir::Module module = Compiled(R"(
    graph @f(%a, %b, %c) { return MatMul(MatMul(%a, %b), %c) }
    graph @main(%a: f32[2,3], %b: f32[3,4], %c: f32[4,5]) { return Grad(@f, 1)(%a, %b, %c) })");
  EXPECT_EQ(module.graphs[0].statements.size(), 2) << ir::PrintModule(module);
  EXPECT_EQ(Calls(module, "MatMul"), 2);
}

// With its annotations removed, the expanded program is still inferred to have J's signature.
TEST(GradientTest, ExpansionLiesWithinTheSignature) {
  for (const std::string text :
       {kRecurrence, "graph @main(%a: f32[N,3], %b: f32[3]) { return Grad(Mul, (0, 1))(%a, %b) }",
        R"(graph @f(%x, %pair, %g) { return %g(Mul(%x, TupleGetItem(%pair, 0))) }
           graph @main(%x: f32[2], %k: f32[]) {
             return TupleGetItem(J(@f)(%x, (%k, i32[3]{0}), Tanh), 1)(%x)
           })"}) {
    const auto expanded = std::make_shared<ir::Module>(Compiled(text));
    for (ir::Graph& graph : expanded->graphs) graph.result_annotation = {};
    for (ir::Node& node : expanded->nodes) {
      const bool is_input = node.is_parameter && node.graph == expanded->entry;
      if (!is_input && node.annotation.role == ir::TypeRole::kProven) node.annotation = {};
    }
    EXPECT_EQ(Analyze(expanded, ops::StandardRegistry())->result_type().ToString(),
              Analyzed(text).result_type().ToString());
  }
}

// Four times the branches give four times the gradient program, and no more.
TEST(GradientTest, SizeIsLinear) {
  const auto size = [](int branches) {
    std::string text = "graph @f(%v0) {\n";
    for (int i = 0; i < branches; ++i) {
      absl::SubstituteAndAppend(&text,
                                "graph @a$0() { return Sin(%v$0) }\n"
                                "graph @b$0() { return Mul(%v$0, %v0) }\n"
                                "%v$1 = Switch(Less(%v$0, 0), @a$0, @b$0)()\n",
                                i, i + 1);
    }
    absl::StrAppend(&text, "return %v", branches, " }\n",
                    "graph @main(%x: f64) { return Grad(Grad(@f))(%x) }");
    return Compiled(text).nodes.size();
  };
  EXPECT_LT(size(200), size(50) * 4.2);
}

// A call that may reach a primitive with no gradient says so at the user's line.
TEST(GradientTest, MissingRuleIsNamedAtItsPlace) {
  ops::Registry registry = ops::StandardRegistry();
  ops::Primitive opaque = *registry.Find("Sin");
  opaque.name = "Opaque";
  opaque.gradient = nullptr;
  registry.Add(opaque);
  const auto source = std::make_shared<ir::Module>(
      *ir::ParseModule("graph @f(%x, %y) {\n return Add(Opaque(%x), %y) }\n"
                       "graph @wanted(%x: f32[]) { return Grad(@f, 0)(%x, %x) }\n"
                       "graph @unwanted(%x: f32[]) { return Grad(@f, 1)(%x, %x) }"));
  const ir::Module wanted = ssa::Raise(**Analyze(source, registry, {.entry = 1})->Compile());
  EXPECT_TRUE(Has(ir::PrintModule(wanted), "cannot differentiate Opaque"));
  EXPECT_EQ(wanted.source->Resolve(wanted.nodes.back().location).line, 2);
  EXPECT_EQ(Calls(ssa::Raise(**Analyze(source, registry, {.entry = 2})->Compile()), "NoGradient"),
            0);
}

// Analyzes the gradient of a copy of Sin, on line 2, that `change` has been made to.
absl::StatusOr<Analysis> WithChangedSin(const std::function<void(ops::Primitive&)>& change) {
  ops::Registry registry = ops::StandardRegistry();
  ops::Primitive custom = *registry.Find("Sin");
  custom.name = "Custom";
  change(custom);
  registry.Add(custom);
  return Analyze(std::make_shared<ir::Module>(
                     *ir::ParseModule("graph @f(%x) {\n return Custom(%x) }\n"
                                      "graph @main(%x: f32[2,3]) { return Grad(@f)(%x) }",
                                      "test.anf")),
                 registry);
}

// An inference rule that gives nothing, and no reason, is an error at the call.
TEST(OutsideRuleTest, MustGiveAType) {
  for (const bool is_null : {true, false}) {
    const absl::Status status =
        WithChangedSin([&](ops::Primitive& custom) {
          custom.infer = [is_null](ops::Call& call) {
            return is_null ? ops::Value() : call.lattice().Of(ops::Kind::kPoison);
          };
        }).status();
    EXPECT_TRUE(Has(status.message(), "test.anf:2:9: error: Custom: its inference rule gave"));
  }
}

// Each fault of a gradient rule becomes an error at the call, which gives the cause.
TEST(OutsideRuleTest, FaultyGradientIsNamedAtItsPlace) {
  using G = ops::GradientBuilder;
  const std::pair<void (*)(G&), std::string> faults[] = {
      {[](G& g) { g.Pass(0, g.Call("Sine", {g.dy()}) * g.x()); }, "no primitive named Sine"},
      {[](G& g) { g.Pass(0, g.Call("Mul", {g.dy()})); }, "its rule fails: Mul"},
      {[](G& g) { g.Pass(0, g.Call("MatMul", {g.dy(), g.x()})); }, "its rule fails: MatMul"},
      {[](G& g) { g.Pass(0, g.Call("ReduceSum", {g.dy()})); }, "gives f32[] for an operand"},
      {[](G& g) { g.Pass(0, g.Tuple({g.dy()})); }, "gives (f32[2,3],) for an operand"},
      {[](G& g) { g.Pass(0, "text"); }, "gives str for an operand"},
      {[](G& g) { g.Pass(0, g.dy() * g.x(1)); }, "names argument 1, but the call has 1"},
      {[](G& g) { g.Pass(1, g.dy()); }, "names argument 1"},
      {[](G& g) { g.Pass(-1, g.dy()); }, "names argument -1"},
      {[](G& g) { g.PassRows(0, 0, g.dy()); }, "are not rows of f32[2,3]"},
      {[](G& g) { g.PassRows(0, 0.5, g.Call("Gather", {g.dy(), 0})); }, "fails: AddRows"}};
  for (const auto& fault : faults) {
    const ir::Module module = ssa::Raise(**WithChangedSin([&](ops::Primitive& custom) {
                                             custom.gradient = fault.first;
                                           })->Compile({.verify = true}));
    EXPECT_TRUE(Has(ir::PrintModule(module), "cannot differentiate Custom: "));
    EXPECT_TRUE(Has(ir::PrintModule(module), fault.second));
    EXPECT_EQ(module.source->Resolve(module.nodes.back().location).line, 2) << fault.second;
  }
}

}  // namespace
}  // namespace hypha::pipeline
