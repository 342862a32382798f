#include "pipeline/passes/compute_sizes.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Compute(ssa::Module& module) {
  if (ComputeSizes(module)) CleanUp(module);
}

std::string SizeOfSliceTimesVector(int stride) {
  return absl::Substitute(R"(
    func @main(%x: f32[?], %y: f32[?]) -> ((f32[?], i64)) {
      %part = StridedSlice(%x, (1,), (-2,), ($0,), 0, 0, 0, 0, 0)
      %shape = Shape(%part)
      %size = TupleGetItem(%shape, 0)
      %z = Mul(%part, %y) may_fail
      %both = MakeTuple(%z, %size)
      return %both
    })",
                          stride);
}

TEST(ComputeSizesTest, FindsTheSizeOfASliceFromItsBounds) {
  ExpectRewrite(Compute, SizeOfSliceTimesVector(1), R"(
    func @main(%x: f32[?], %y: f32[?]) -> ((f32[?], i64)) {
      %part = StridedSlice(%x, (1,), (-2,), (1,), 0, 0, 0, 0, 0)
      %0 = Shape(%x)
      %1 = TupleGetItem(%0, 0)
      %2 = Add(%1, -2)
      %3 = Maximum(%2, 0)
      %4 = Sub(%3, 1)
      %size = Maximum(%4, 0)
      %z = Mul(%part, %y) may_fail
      %both = MakeTuple(%z, %size)
      return %both
    })");
}

TEST(ComputeSizesTest, TakesTheOtherSizeWhereOneIsStretched) {
  ExpectRewrite(Compute, R"(
    func @main(%x: f32[?], %y: f32[?]) -> (i64) {
      %z = Mul(%x, %y) may_fail
      %shape = Shape(%z)
      %size = TupleGetItem(%shape, 0)
      return %size
    })",
                R"(
    func @main(%x: f32[?], %y: f32[?]) -> (i64) {
      %z = Mul(%x, %y) may_fail
      %0 = Shape(%x)
      %1 = TupleGetItem(%0, 0)
      %2 = Shape(%y)
      %3 = TupleGetItem(%2, 0)
      %4 = Equal(%1, 1)
      %size = Select(%4, %3, %1)
      return %size
    })");
}

TEST(ComputeSizesTest, LeavesASliceWithAStrideAlone) {
  ExpectUnchanged(Compute, SizeOfSliceTimesVector(2));
}

}  // namespace
}  // namespace hypha::pipeline
