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
  } while (InlineAndFold(module));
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
