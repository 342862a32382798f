#include "pipeline/transforms/expand.h"

#include "gtest/gtest.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/inline.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

// Expands, and then tidies up as the pipeline does.
void Expand(ssa::Module& module) {
  while (module.HasPendingTransform()) ASSERT_TRUE(ExpandInnermostTransforms(module).ok());
  do {
    RemoveDeadCode(module);
  } while (InlineAndFold(module).could_do_more);
  RemoveDeadCode(module);
}

// The derivative of sin is cos.
TEST(ExpandTest, WritesThePullback) {
  ExpectRewrite(Expand, R"(
    method s0(f64) -> (f64) awaits reverse @f
    func @main(%x: f64, %dy: f64) -> (f64) {
      %y: f64, %pullback: fn = transform s0(%x)
      %dx: f64 = invoke s0(%pullback, %dy)
      return %dx
    }
    func @f(%x: f64) -> (f64) {
      %y = Sin(%x)
      return %y
    })",
                R"(
    func @main(%x: f64, %dy: f64) -> (f64) {
      %0 = Cos(%x)
      %dx = Mul(%dy, %0)
      return %dx
    })");
}

TEST(ExpandTest, WritesTheTangent) {
  ExpectRewrite(Expand, R"(
    direct s0(f64, f64, f64) -> (f64, f64) awaits forward @f(1)
    func @main(%a: f64, %x: f64, %dx: f64) -> (f64) {
      %y: f64, %dy: f64 = transform s0(%a, %x, %dx)
      return %dy
    }
    func @f(%a: f64, %x: f64) -> (f64) {
      %y = Mul(%a, %x)
      return %y
    })",
                R"(
    func @main(%a: f64, %x: f64, %dx: f64) -> (f64) {
      %dy = Mul(%a, %dx)
      return %dy
    })");
}

// What all samples share is computed once, and an axis moves past that of the samples.
TEST(ExpandTest, WritesTheBatchedFunction) {
  ExpectRewrite(Expand, R"(
    direct s0(i64, f64[3], f64[?,3]) -> (f64[?]) awaits vmap @f(1)
    func @main(%n: i64, %w: f64[3], %x: f64[?,3]) -> (f64[?]) {
      %y: f64[?] = transform s0(%n, %w, %x)
      return %y
    }
    func @f(%w: f64[3], %x: f64[3]) -> (f64[]) {
      %s = Sin(%w)
      %p = Mul(%s, %x)
      %y = ReduceSum(%p, 0, false, false)
      return %y
    })",
                R"(
    func @main(%n: i64, %w: f64[3], %x: f64[?,3]) -> (f64[?]) {
      %s = Sin(%w)
      %p = Mul(%s, %x)
      %y = ReduceSum(%p, 1, false, false)
      return %y
    })");
}

// The gradient computes the exponential again, and does not share that of the checkpoint.
TEST(ExpandTest, RunsACheckpointAgain) {
  ExpectRewrite(Expand, R"(
    method s0(f64) -> (f64) awaits reverse @f
    direct s1() -> () awaits checkpoint @g
    func @main(%x: f64) -> (f64) {
      %y: f64, %pullback: fn = transform s0(%x)
      %dx: f64 = invoke s0(%pullback, %y)
      return %dx
    }
    func @f(%x: f64) -> (f64) {
      %y: f64 = transform s1(%x)
      return %y
    }
    func @g(%x: f64) -> (f64) {
      %y = Exp(%x)
      return %y
    })",
                R"(
    func @main(%x: f64) -> (f64) {
      %y: f64 = call @g(%x)
      %y.1 = Exp(%x)
      %dx = Mul(%y, %y.1)
      return %dx
    }
    func @g(%x: f64) -> (f64) checkpoint {
      %y = Exp(%x)
      return %y
    })");
}

TEST(ExpandTest, LeavesAloneWhatIsNotTransformed) {
  ExpectUnchanged([](ssa::Module& module) { EXPECT_TRUE(ExpandInnermostTransforms(module).ok()); },
                  R"(
    func @main(%x: f64) -> (f64) {
      %y = Sin(%x)
      return %y
    })");
}

}  // namespace
}  // namespace hypha::pipeline
