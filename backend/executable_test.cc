#include "backend/executable.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "backend/run_options.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/test_runs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/text/parser.h"

namespace hypha::backend {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr char kLoop[] = R"(
  graph @exit(%i: i64, %v: f32[2], %n: i64) { return %v }
  graph @body(%i: i64, %v: f32[2], %n: i64) {
    %next: i64 = Add(%i, 1)
    %w: f32[2] = Add(%v, 1)
    %more: bool = Less(%next, %n)
    return Switch(%more, @body, @exit)(%next, %w, %n)
  }
  graph @main(%n: i64) { return @body(0, f32[2]{0, 1}, %n) })";

constexpr char kSum[] = R"(
  graph @base(%n: i64) { return %n }
  graph @main(%n: i64) {
    %m: i64 = Sub(%n, 1)
    %small: bool = LessEqual(%m, 0)
    %rest: i64 = Switch(%small, @base, @main)(%m)
    %sum: i64 = Add(%rest, %n)
    return %sum
  })";

// Each trip wraps the last closure in a new one.
constexpr char kChain[] = R"(
  graph @exit(%f, %n: i64) { return %f }
  graph @apply(%f, %n: i64) { return %f(%n) }
  graph @body(%f, %n: i64) {
    %m: i64 = Sub(%n, 1)
    return Switch(%m, @body, @exit)(Partial(@apply, %f), %m)
  }
  graph @main(%n: i64) {
    %f = @body(Neg, %n)
    return (%f(1), %f)
  })";

// A loop takes neither depth nor memory as it goes round.
TEST(ExecutableTest, RunsTailCallsInConstantSpace) {
  const RunOptions tight = {.max_call_depth = 0, .max_memory = 16 << 10};
  EXPECT_EQ(Executed(kLoop, {"10000"}, tight), "f32[2]{10000, 10001}");
  EXPECT_EQ(Interpreted(kLoop, {"10000"}, tight), "f32[2]{10000, 10001}");
}

// A loop whose result must still be checked is a loop all the same, and is checked once.
TEST(ExecutableTest, RunsCheckedTailCallsInConstantSpace) {
  constexpr char kText[] = R"(
    graph @exit(%v: f32[?], %n: i64) { return %v }
    graph @main(%v: f32[?], %n: i64) {
      %m: i64 = Sub(%n, 1)
      %result: f32[?] = Switch(%m, @main, @exit)(Add(%v, 1), %m)
      %claim: f32[2] = Identity(%result)
      return %claim
    })";
  EXPECT_EQ(Executed(kText, {"f32[2]{0, 1}", "1000"}, {.max_call_depth = 1}), "f32[2]{1000, 1001}");
  EXPECT_THAT(RunBoth(kText, {"f32[3]{0}", "1000"}), HasSubstr("%claim is f32[3]"));
}

// A tensor that a loop keeps appending to moves only now and then, and what it was is left alone.
TEST(ExecutableTest, AppendsInPlace) {
  ops::Registry primitives = ops::StandardRegistry();
  primitives.Add(
      {.name = "Watch", .params = {"x"}, .infer = [](ops::Call& call) { return call[0]; }});
  int moves = 0;
  const void* place = nullptr;
  KernelRegistry kernels = StandardKernels();
  kernels.Add({.name = "Watch",
               .run =
                   [&](KernelCall& call) {
                     moves += std::exchange(place, call[0].data()) != call[0].data();
                     return absl::OkStatus();
                   },
               .makes_result = true});
  const Executable program = Compiled(R"(
    graph @exit(%v: i64[?], %n: i64) {
      %a = Concat((%v, i64[1]{1}))
      %b = Concat((%v, i64[1]{2}))
      return (ReduceSum(%a), ReduceSum(%b))
    }
    graph @main(%v: i64[?], %n: i64) {
      %w: i64[?] = Concat((%v, Fill(i64, (1,), %n)))
      Watch(%w)
      %m: i64 = Sub(%n, 1)
      return Switch(%m, @main, @exit)(%w, %m)
    })",
                                      kernels, primitives)
                                 .value();
  EXPECT_EQ(Show(program.Run(ValuesOf({"i64[0]{}", "1000"}), {})),
            "(i64[]{500501}, i64[]{500502})");
  EXPECT_LT(moves, 100);
}

// Calls nest on the heap, exactly as deep as is allowed.
TEST(ExecutableTest, LimitsTheDepthOfCalls) {
  EXPECT_EQ(Executed(kSum, {"1000000"}), "500000500000");
  for (const auto run : {Executed, Interpreted}) {
    EXPECT_EQ(run(kSum, {"1000"}, {.max_call_depth = 1000}), "500500");
    EXPECT_THAT(run(kSum, {"1002"}, {.max_call_depth = 1000}),
                AllOf(HasSubstr("test.anf:6:"), HasSubstr("@main"), HasSubstr("max_call_depth")));
    EXPECT_THAT(run(kSum, {"1001"}, {.max_call_depth = 1000}), HasSubstr("max_call_depth"));
  }
}

// Frames, tensors, expanded constants and chains of closures all count against the memory limit.
TEST(ExecutableTest, LimitsMemory) {
  for (const auto run : {Executed, Interpreted}) {
    for (const char* text :
         {kSum, "graph @main(%n: i64) { return Fill(f32, (%n,), 1) }",
          "graph @main(%n: i64) { return Neg(f32[100000,100000,100000]{1}) }", kChain}) {
      EXPECT_THAT(run(text, {"100000000"}, {.max_memory = 1 << 20}), HasSubstr("max_memory"));
    }
  }
}

// A loop with nothing in it is stopped too.
TEST(ExecutableTest, LimitsTime) {
  for (const auto run : {Executed, Interpreted}) {
    EXPECT_THAT(run("graph @main(%c: bool) { return Switch(%c, @main, Identity)(%c) }", {"true"},
                    {.timeout = std::chrono::milliseconds(5)}),
                HasSubstr("timeout"));
  }
}

// A run that fails in the middle of an update leaves the weight as it was, or updated throughout.
TEST(ExecutableTest, NeverLeavesAWeightPartlyWritten) {
  const auto weight_after = [](const char* dtype, const char* update, const RunOptions& options) {
    const std::string text =
        absl::StrCat("weight %w: @T = @T{1}\n weight %v: @T = @T{0}\n graph @main(%x: @T) {\n",
                     update, "\n return none }");
    const std::string type = absl::StrCat(dtype, "[512,512]");
    const Executable program = Compiled(absl::StrReplaceAll(text, {{"@T", type}})).value();
    std::vector<Value> weights = InitialWeights(program.module().weights);
    std::vector<Value> inputs = ValuesOf({type + "{1}"});
    inputs[0].mutable_data<int32_t>()[512 * 512 - 1] = 0;
    EXPECT_FALSE(program.Run(inputs, weights, options).ok()) << update;
    return weights[0].AsDouble();
  };
  EXPECT_EQ(weight_after("i32", "%q: @T = FloorDiv(%x, %x)\n AssignAdd(%w, %q)", {}), 1);
  const RunOptions late = {.timeout = std::chrono::nanoseconds(0)};
  EXPECT_EQ(weight_after("f32", "AssignAdd(%w, %x)", late), 2);
  EXPECT_EQ(weight_after("f32", "ApplyMomentum(%w, %v, 3.0, %x, 0.5)", late), -2);
  EXPECT_EQ(weight_after("f32", "%p: @T = MatMul(%x, %x)\n %u: @T = AssignAdd(%w, %p)", late), 1);
}

// Arguments that swap, repeat or come from constants reach their parameters, in calls, branches,
// closures and returns alike.
TEST(ExecutableTest, MovesArgumentsInParallel) {
  using Values = std::vector<std::string>;
  std::mt19937 random(1);
  // Picks four arguments. Gives their text, and what they are when %a to %d have these values.
  const auto pick = [&](const Values& values) {
    Values names;
    Values picked;
    for (int i = 0; i < 4; ++i) {
      const size_t choice = random() % 5;
      names.push_back(choice < 4 ? std::string{'%', "abcd"[choice]} : "i32[1]{7}");
      picked.push_back(choice < 4 ? values[choice] : names.back());
    }
    return std::pair(absl::StrJoin(names, ", "), picked);
  };
  const Values inputs = {"i32[1]{1}", "i32[1]{2}", "i32[1]{3}", "i32[1]{4}"};
  for (int trial = 0; trial < 60; ++trial) {
    const auto [call, called] = pick(inputs);
    const auto [branch, branched] = pick(called);
    const auto [invoke, invoked] = pick(branched);
    const auto [result, returned] = pick(invoked);
    const std::string text =
        absl::StrReplaceAll(absl::Substitute(R"(
          closure k0(T id 0)
          switch s0(T, T, T, T) -> (T, T, T, T)
          method s1(T, T, T) -> (T, T, T, T)
          func @main(ABCD) -> ((T, T, T, T, T)) {
            WXYZ = call @first($0)
            %all = MakeTuple(%w, %x, %y, %z, %b)
            return %all
          }
          func @first(ABCD) -> (T, T, T, T) {
            WXYZ = branch s0(true, $1)
            return %w, %x, %y, %z
          }
          func @then(ABCD) in s0 {
            %f: fn = closure k0($2)
            WXYZ = invoke s1(%f$3)
            return %w, %x, %y, %z
          }
          func @else(ABCD) in s0 { return %a, %b, %c, %d }
          func @last(ABCD) in s1 of k0 { return $4 })",
                                             call, branch, invoke.substr(0, invoke.find(',')),
                                             invoke.substr(invoke.find(',')), result),
                            {{"MakeTuple", "MakeTuple"},
                             {"T", "i32[1]"},
                             {"ABCD", "%a: i32[1], %b: i32[1], %c: i32[1], %d: i32[1]"},
                             {"WXYZ", "%w: i32[1], %x: i32[1], %y: i32[1], %z: i32[1]"}});
    const Executable program =
        Executable::Compile(ssa::Parse(text, "test.ssa", ops::StandardRegistry()).value(),
                            StandardKernels())
            .value();
    EXPECT_EQ(Show(program.Run(ValuesOf(inputs), {})),
              absl::StrCat("(", absl::StrJoin(returned, ", "), ", i32[1]{2})"))
        << text;
  }
}

// Several results come back in registers or as a tuple, whichever way the callee gives them.
TEST(ExecutableTest, ReturnsSeveralResults) {
  EXPECT_EQ(RunBoth(R"(
    graph @items(%x: i64) { return (%x, f32[2]{1, 2}, 3) }
    graph @whole(%x: i64) { return (7, f32[2]{8, 9}, 0) }
    graph @main(%x: i64) {
      %a: (i64, f32[2], i64) = @items(%x)
      %b: (i64, f32[2], i64) = @whole(%x)
      %c: (i64, f32[2], i64) = @items(4)
      return (TupleGetItem(%a, 0), TupleGetItem(%b, 1), TupleGetItem(%c, 1), %c)
    })",
                    {"5"}),
            "(5, f32[2]{8, 9}, f32[2]{1, 2}, (4, f32[2]{1, 2}, 3))");
}

// A closure that is called twice keeps its captures the first time; a primitive is a function too.
TEST(ExecutableTest, CallsClosures) {
  EXPECT_EQ(RunBoth(R"(
    graph @f(%x: f32[2], %y: f32[2]) { return Sub(%x, %y) }
    graph @main(%x: f32[2], %i: i64) {
      %g = Partial(Partial(@f), Neg(%x))
      return (%g(%x), %g(%x), SwitchLayer(%i, (%g, Partial(Mul, %x)))(%x))
    })",
                    {"f32[2]{1, 3}", "-1"}),
            "(f32[2]{-2, -6}, f32[2]{-2, -6}, f32[2]{1, 9})");
}

// A chain of closures a million long is freed off the native stack, even as a result.
TEST(ExecutableTest, FreesLongChains) { EXPECT_EQ(Executed(kChain, {"1000000"}), "(i64, fn)"); }

// Every comparison branches as it would compute, NaN included.
TEST(ExecutableTest, BranchesOnComparisons) {
  constexpr char kText[] = R"(
    graph @yes() { return true }
    graph @no() { return false }
    graph @main(%x: TYPE, %y: TYPE) {
      %c: bool = OP(%x, %y)
      return Equal(OP(%x, %y), Switch(%c, @yes, @no)())
    })";
  for (const char* op : {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}) {
    for (const std::string type : {"i8", "i64", "f32", "f64"}) {
      const Executable program =
          Compiled(absl::StrReplaceAll(kText, {{"OP", op}, {"TYPE", type}})).value();
      for (const std::string y : {"-1", "2", "3", type[0] == 'f' ? "nan" : "0"}) {
        EXPECT_EQ(Show(program.Run(ValuesOf({type + "(2)", type + "(" + y + ")"}), {})), "true")
            << op << " " << type << " " << y;
      }
    }
  }
}

constexpr char kDescent[] = R"(
  weight %w: f32[2,2] = f32[2,2]{8, 6, 4, 2}
  graph @main(%x: f32[2,2]) {
    %product: f32[2,2] = MatMul(%x, %x)
    %step: f32[2,2] = Mul(0.5, %product)
    %new: f32[2,2] = AssignSub(%w, %step)
    return 0
  })";

// A weight is updated where it lies, unless a snapshot or the module holds it.
TEST(ExecutableTest, UpdatesWeightsInPlace) {
  const Executable program = Compiled(kDescent).value();
  std::vector<Value> weights = InitialWeights(program.module().weights);
  const auto step = [&] { ASSERT_TRUE(program.Run(ValuesOf({"f32[2,2]{1}"}), weights).ok()); };
  step();
  const void* place = weights[0].data();
  step();
  EXPECT_EQ(weights[0].data(), place);
  const Value snapshot = weights[0];
  step();
  EXPECT_EQ(Show(snapshot), "f32[2,2]{6, 4, 2, 0}");
  EXPECT_EQ(Show(weights[0]), "f32[2,2]{5, 3, 1, -1}");
  EXPECT_EQ(Show(InitialWeights(program.module().weights)[0]), "f32[2,2]{8, 6, 4, 2}");
}

// Neither an input, nor what a view still shows, is overwritten; a weight keeps its own copy.
TEST(ExecutableTest, OverwritesOnlyWhatNothingElseSees) {
  const Executable program = Compiled(R"(
    weight %w: f32[2] = f32[2]{0}
    graph @main(%x: f32[2]) {
      Assign(%w, %x)
      %y: f32[2] = Neg(%x)
      %view: f32[2,1] = Reshape(%y, (2, 1))
      %z: f32[2] = Mul(%y, 10)
      return (%view, %z)
    })")
                                 .value();
  float buffer[] = {1, 2};
  const int64_t sizes[] = {2};
  const Value inputs[] = {Value::Borrow(ir::DType::kF32, sizes, buffer)};
  std::vector<Value> weights = InitialWeights(program.module().weights);
  EXPECT_EQ(Show(program.Run(inputs, weights)), "(f32[2,1]{-1, -2}, f32[2]{-10, -20})");
  EXPECT_EQ(buffer[0], 1);
  buffer[0] = 9;
  EXPECT_EQ(Show(weights[0]), "f32[2]{1, 2}");
}

// Nothing keeps hold of an input once the run is over, not even one that was read as an option.
TEST(ExecutableTest, LetsGoOfInputs) {
  const Executable program =
      Compiled("graph @main(%shape: i64[2]) { return Fill(i8, %shape, 1) }").value();
  const auto shape = std::make_shared<std::vector<int64_t>>(std::vector<int64_t>{1, 2});
  const int64_t sizes[] = {2};
  {
    const Value inputs[] = {Value::Borrow(ir::DType::kI64, sizes, shape->data(), shape)};
    EXPECT_EQ(Show(program.Run(inputs, {})), "i8[1,2]{1, 1}");
  }
  EXPECT_EQ(shape.use_count(), 1);
}

// Each way to fuse with a product gives what the separate primitives do.
TEST(ExecutableTest, FusesWithProducts) {
  for (const char* tail : {
           "%r: T = Add(%p, %a)",
           "%r: T = Sub(%p, %a)",
           "%r: T = Add(%p, %p)",
           "%r: T = Add(%p, %x)",
           "%q: T = Mul(%p, 2)\n %r: T = Sub(%a, %q)",
           "%q: T = Mul(%p, 2)\n %s: T = Add(%a, %q)\n %r: T = Mul(%s, %q)",
           "%s: T = Add(%a, %p)\n %r: T = Mul(%s, %a)",
           "%n: T = Abs(%a)\n %r: T = Add(%n, %p)",
           "%q: T = MatMul(%a, %x)\n %s: T = Add(%p, %q)\n %r: T = ReLU(%s)",
           "%s: T = BiasAdd(%p, f32[2]{1, -9})\n %r: T = ReLU(%s)",
           "%c: bool[2,2] = Less(%p, 9)\n %r: T = Select(%c, %p, %a)",
           "%old: T = Load(%w)\n %new: T = AssignAdd(%w, %p)\n %r = (%old, %new)",
           "%old: T = Load(%w)\n %q: T = MatMul(%old, %x)\n %r: T = AssignSub(%w, %q)",
       }) {
    const std::string text = absl::StrCat(
        "weight %w: T = T{1, 0, 5, 7}\n graph @main(%y: T) {\n %x: T = Sub(%y, 2)\n",
        "%a: T = Transpose(%x, (1, 0))\n %p: T = MatMul(%x, %y)\n", tail, "\n return %r }");
    EXPECT_THAT(
        RunBoth(absl::StrReplaceAll(
                    text, {{" T ", " f32[2,2] "}, {"T{", "f32[2,2]{"}, {"T)", "f32[2,2])"}}),
                {"f32[2,2]{1, 2, 3, 5}"}),
        ::testing::Not(HasSubstr("error")));
  }
}

// A failure inside a fused chain is placed at the primitive that failed.
TEST(ExecutableTest, PlacesFailuresWithinChains) {
  constexpr char kText[] = R"(graph @main(%x: i32[?], %y: i32[?]) {
    %a: i32[?] = Add(%x, %y)
    %b: i32[?] = Mod(%x, %a)
    %c: i32[?] = Neg(%b)
    return %c
  })";
  EXPECT_EQ(RunBoth(kText, {"i32[1]{7}", "i32[2]{-3, -2}"}), "i32[2]{-3, -2}");
  EXPECT_THAT(RunBoth(kText, {"i32[2]{1}", "i32[3]{1}"}),
              AllOf(HasSubstr("test.anf:2:"), HasSubstr("Add: ")));
  EXPECT_THAT(RunBoth(kText, {"i32[2]{1}", "i32[2]{1, -1}"}),
              AllOf(HasSubstr("test.anf:3:"), HasSubstr("Mod: integer division by zero")));
}

// Inputs, weights and annotations that were not proven are checked, named sizes included.
TEST(ExecutableTest, ChecksWhatWasNotProven) {
  constexpr char kText[] = R"(graph @main(%x: f32[2*N], %y: f32[N], %z: f32[?]) -> f32[3] {
    %claim: f32[N] = Neg(%z)
    return %claim
  })";
  EXPECT_EQ(RunBoth(kText, {"f32[6]{0}", "f32[3]{0}", "f32[3]{1}"}), "f32[3]{-1, -1, -1}");
  EXPECT_THAT(RunBoth(kText, {"f32[5]{0}", "f32[3]{0}", "f32[3]{1}"}),
              HasSubstr("%x is f32[5], but its type is given as f32[2*N], where N is 3"));
  EXPECT_THAT(RunBoth(kText, {"f32[6]{0}", "f32[3]{0}", "f32[4]{1}"}),
              HasSubstr("%claim is f32[4]"));
  EXPECT_THAT(RunBoth(kText, {"f32[4]{0}", "f32[2]{0}", "f32[2]{1}"}),
              HasSubstr("the result of @main is f32[2]"));
  EXPECT_THAT(RunBoth(kText, {"1"}), HasSubstr("needs 3 inputs"));
  EXPECT_THAT(RunBoth("weight %w: f32[2]\n graph @main() { return Load(%w) }"),
              HasSubstr("weight %w has no value"));
}

// What the machine cannot run is refused with the reason.
TEST(ExecutableTest, RefusesWhatItCannotRun) {
  EXPECT_THAT(Executed("graph @f();\n graph @main() { return @f() }"), HasSubstr("@f has no body"));
  EXPECT_THAT(Show(Compiled("graph @main(%x: f32[2,2]) { return MatMul(%x, %x) }", {}).status()),
              HasSubstr("MatMul: there is no kernel"));
}

// An added kernel is planned once for each value of its options, but not of its data.
TEST(ExecutableTest, PlansAKernelOncePerSignature) {
  ops::Registry primitives = ops::StandardRegistry();
  primitives.Add(
      {.name = "Shift", .params = {"x", "by"}, .infer = [](ops::Call& call) { return call[0]; }});
  int plans = 0;
  KernelRegistry kernels;
  kernels.Add({.name = "Shift",
               .plan = [&](const KernelCall& first) -> KernelFunction {
                 ++plans;
                 return [by = first[1].AsInt()](KernelCall& call) {
                   *call.output<int64_t>() = call[0].AsInt() + by;
                   return absl::OkStatus();
                 };
               },
               .data = Arguments(0)});
  const Executable program =
      Compiled("graph @main(%x: i64, %by: i64) { return Shift(%x, %by) }", kernels, primitives)
          .value();
  for (int64_t x = 0; x < 6; ++x) {
    const Value inputs[] = {Value::Scalar(x), Value::Scalar(x % 2)};
    EXPECT_EQ(program.Run(inputs, {})->AsInt(), x + x % 2);
  }
  EXPECT_EQ(plans, 2);
}

constexpr char kLarge[] = R"(graph @main(%x: i64[]) {
  %rows: i64[600,1] = Reshape(Range(0, 600, 1), (600, 1))
  %grid: i64[600,600] = Mul(%rows, Range(0, 600, 1))
  %shifted: i64[600,600] = Add(%grid, %x)
  return ReduceSum(%shifted)
})";
constexpr int64_t kLargeSum = int64_t{179700} * 179700;

// Threads run one program at once, on one pool, and their results outlive it.
TEST(ExecutableTest, RunsFromManyThreads) {
  std::vector<Value> results(4);
  {
    const Executable program = Compiled(kLarge).value();
    const RunOptions options = {.threads = MakeThreads(3)};
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, i] {
        const std::vector<Value> inputs = ValuesOf({absl::StrCat("i64[]{", i, "}")});
        for (int trip = 0; trip < 5; ++trip) results[i] = program.Run(inputs, {}, options).value();
      });
    }
  }
  for (int i = 0; i < 4; ++i) EXPECT_EQ(results[i].AsInt(), kLargeSum + 360000 * i);
}

// A caller's pool may be too busy to start a task until the run is over.
TEST(ExecutableTest, DoesNotWaitForABusyPool) {
  std::vector<std::function<void()>> queued;
  const Threads busy = {4, [&](std::function<void()> task) { queued.push_back(task); }};
  EXPECT_EQ(Executed(kLarge, {"i64[]{0}"}, {.threads = busy}),
            absl::StrCat("i64[]{", kLargeSum, "}"));
  EXPECT_EQ(queued.size(), 3);
  for (const std::function<void()>& task : queued) task();
}

}  // namespace
}  // namespace hypha::backend
