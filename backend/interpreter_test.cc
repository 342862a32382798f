#include "backend/reference/interpreter.h"

#include <string>
#include <utility>
#include <vector>

#include "backend/kernels/standard_kernels.h"
#include "backend/test_runs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ops/definition/registry.h"

namespace hypha::backend {
namespace {

using ::testing::HasSubstr;

// A closure keeps what it captured after its maker has returned, and siblings call each other.
TEST(InterpreterTest, RunsNestedClosures) {
  EXPECT_EQ(Interpreted(R"(
    graph @counter(%step) {
      graph @up(%n) { return Switch(Greater(%n, 10), Identity, @again)(%n) }
      graph @again(%n) { return @up(Add(%n, %step)) }
      return @up
    }
    graph @main() { return (@counter(4)(0), @counter(7)(0)) })"),
            "(12, 14)");
}

// Keywords, defaults, `*` and `**` bind as in Python, through Partial and for primitives too.
TEST(InterpreterTest, BindsArguments) {
  EXPECT_EQ(Interpreted(R"(
    graph @f(%a, %b = 2, *%rest, **%named) { return (%a, %b, %rest, DictGetItem(%named, "z")) }
    graph @main() { return (@f(1, z=9), Partial(@f, 5)(6, 7, y=0, z=8), Sub(y=1, x=3)) })"),
            "((1, 2, (), 9), (5, 6, (7,), 8), 2)");
}

// HyperMap follows the nesting of its trees, and hands references over unread.
TEST(InterpreterTest, MapsOverTrees) {
  EXPECT_EQ(Interpreted(R"(
    weight %a: i32[] = i32[]{1}
    weight %b: i32[] = i32[]{2}
    graph @main() { return HyperMap(AssignAdd, (%a, ((), %b)), (10, ((), 20))) })"),
            "(i32[]{11}, ((), i32[]{22})); i32[]{11}; i32[]{22}");
}

// A reference in a tuple is read at the end of the run; a Load is read at once.
TEST(InterpreterTest, ReadsReferencesWhenTheLanguageSays) {
  EXPECT_EQ(Interpreted(R"(
    weight %w: f32[2] = f32[2]{1, 2}
    graph @main() {
      %pair = (%w, Load(%w), MakeRef(MakeRefKey("w"), Neg(%w), %w))
      Assign(TupleGetItem(%pair, -1), 5)
      return %pair
    })"),
            "(f32[2]{5, 5}, f32[2]{1, 2}, f32[2]{-1, -2}); f32[2]{5, 5}");
}

// Envs sum by key, inside tuples and inner envs too, and leave their operands alone.
TEST(InterpreterTest, AddsEnvs) {
  EXPECT_EQ(Interpreted(R"(
    graph @main(%x, %y) {
      %inner = EnvSetItem(NewEnv(), Embed(%y), %y)
      %one = EnvSetItem(%inner, Embed(%x), (%x, none, %inner))
      %sum = EnvGetItem(EnvAdd(%one, %one), Embed(%x), none)
      return (TupleGetItem(%sum, 0), EnvGetItem(TupleGetItem(%sum, 2), Embed(%y), 0),
              EnvGetItem(%one, Embed(%y), 0), EnvHas(%inner, Embed(%x)))
    })",
                        {"f32[2]{1, 2}", "7"}),
            "(f32[2]{2, 4}, 14, 7, false)");
}

// Sparse entries are concatenated in order, and an absent one has no rows.
TEST(InterpreterTest, KeepsSparseRows) {
  EXPECT_EQ(Interpreted(R"(
    weight %t: i32[2,1] sparse_grad = i32[2,1]{5, 6}
    graph @main() {
      %key = RefToEmbed(%t)
      %row = EnvSetItem(NewEnv(), %key, (i64[1]{1}, i32[1,1]{9}, (2, 1)))
      %sum = EnvAdd(EnvAdd(%row, EnvSetItem(NewEnv(), %key, %t)), %row)
      %rows = EnvGetItem(%sum, %key, %t)
      ScatterAdd(%t, TupleGetItem(%rows, 0), TupleGetItem(%rows, 1))
      return (%rows, Shape(TupleGetItem(EnvGetItem(NewEnv(), %key, %t), 1)))
    })"),
            "((i64[4]{1, 0, 1, 1}, i32[4,1]{9, 5, 6, 9}, (2, 1)), (0, 1)); i32[2,1]{10, 30}");
}

// A chain of envs as long as a loop is summed and freed off the native stack.
TEST(InterpreterTest, AddsDeeplyNestedEnvs) {
  EXPECT_EQ(Interpreted(R"(
    graph @wrap(%env, %n) {
      graph @more() { return @wrap(EnvSetItem(NewEnv(), MakeKey(0, "env"), %env), Sub(%n, 1)) }
      graph @done() { return EnvHas(EnvAdd(%env, %env), MakeKey(0, "env")) }
      return Switch(%n, @more, @done)()
    }
    graph @main() { return @wrap(NewEnv(), 50000) })"),
            "true");
}

// Misuse that no analysis has seen is an error with a cause, not a crash.
TEST(InterpreterTest, ReportsMisuse) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"3(4)", "i64 cannot be called"},
      {"TupleGetItem((1, 2), 2)", "TupleGetItem: index 2 is out of range for 2 items"},
      {"Switch(f32[2]{1}, 1, 2)",
       "cond must be a scalar or a tensor of one element, but is f32[2]"},
      {"Assign(%w, f32[3]{0})", "%w is f32[2] and cannot take f32[3]: the shapes differ"},
      {"AssignAdd(%w, f64[2]{0})", "never promoted"},
      {"StateSetItem(MakeKey(0, \"f32\"), 1)", "must be the key of a weight"},
      {"AddN((f32[2]{1}, f32[1]{1}))", "different shapes"},
      {"HyperMap(Add, (1, 2), (1,))", "not nested alike"},
      {"J(Neg)", "only once it has been compiled"},
      {"NoGradient(\"why not\", 1)", "why not"},
      {"@later()", "@later has no body"},
      {"Nonesuch(1)", "Nonesuch: there is no kernel"},
  };
  for (const auto& [expression, message] : cases) {
    const std::string shown =
        Interpreted("weight %w: f32[2] = f32[2]{1}\ngraph @later();\ngraph @main() { return " +
                    expression + " }");
    EXPECT_THAT(shown, HasSubstr(message));
    EXPECT_THAT(shown, HasSubstr("test.anf:3:"));
  }
}

// On request, a value outside the type that the compiler gave it is caught.
TEST(InterpreterTest, ChecksProvenTypesOnRequest) {
  ir::Module module = *ModuleOf("graph @main() { %x: f32[3] = Neg(f32[2]{1})\n return %x }");
  module.nodes.front().annotation.role = ir::TypeRole::kProven;
  const auto run = [&](bool checks) {
    return Show(Interpret(module, ops::StandardRegistry(), StandardKernels(), {}, {},
                          {.check_proven_types = checks}));
  };
  EXPECT_EQ(run(false), "f32[2]{-1, -1}");
  EXPECT_THAT(run(true), HasSubstr("%x is f32[2], but its type is given as f32[3]"));
}

}  // namespace
}  // namespace hypha::backend
