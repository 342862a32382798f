#include "pipeline/passes/fuse_attention.h"

#include "gtest/gtest.h"
#include "ops/definition/registry.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void FuseForTest(ssa::Module& module) {
  FuseAttention(module, [](const ops::Primitive& primitive) {
    return ssa::FusionTraits{primitive.is_elementwise};
  });
}

// The steps on either side of the Softmax are gathered, past what is no part of them.
TEST(FuseAttentionTest, GathersBothProducts) {
  ExpectRewrite(FuseForTest, R"(
    func @main(%x: f32[N,4]) -> (f32[N,4]) {
      %s = MatMul(%x, %x, false, true)
      %t = Mul(%s, 0.5)
      %p = Softmax(%t, -1)
      %v = Tanh(%x)
      %q = Sqrt(%p)
      %r = MatMul(%q, %v)
      return %r
    })",
                R"(
    func @main(%x: f32[N,4]) -> (f32[N,4]) {
      %v = Tanh(%x)
      %s = MatMul(%x, %x, false, true) attends
      %t = Mul(%s, 0.5) fused
      %p = Softmax(%t, -1) fused
      %q = Sqrt(%p) fused
      %r = MatMul(%q, %v)
      return %r
    })");
}

// Scores that are needed again, or whose rows are not independent, must all be stored.
TEST(FuseAttentionTest, LeavesWhatNeedsAllTheScores) {
  ExpectUnchanged(FuseForTest, R"(
    func @main(%x: f32[4,4]) -> (f32[4,4]) {
      %s1 = MatMul(%x, %x)
      %kept = Softmax(%s1, -1)
      %r1 = MatMul(%kept, %x)
      %s2 = MatMul(%x, %x)
      %by_columns = Softmax(%s2, 0)
      %r2 = MatMul(%by_columns, %x)
      %s3 = MatMul(%x, %x)
      %turned = Softmax(%s3, -1)
      %r3 = MatMul(%turned, %x, true)
      %s4 = MatMul(%x, %x)
      %p = Softmax(%s4, -1)
      %both = Mul(%p, %s4)
      %r4 = MatMul(%both, %x)
      %all = MakeTuple(%kept, %r1, %r2, %r3, %r4)
      %sum = AddN(%all)
      return %sum
    })");
}

}  // namespace
}  // namespace hypha::pipeline
