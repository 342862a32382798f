#include "pipeline/passes/sum_to_sizes.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Sum(ssa::Module& module) {
  if (SumToSizes(module)) CleanUp(module);
}

std::string UndoingBroadcast(const std::string& operand) {
  return absl::Substitute(R"(
    func @main(%dy: f32[?,?], %x: $0) -> ($0) {
      %whole = Shape(%dy)
      %part = Shape(%x)
      %both = BroadcastGradientArgs(%whole, %part)
      %axes = TupleGetItem(%both, 1)
      %sum = ReduceSum(%dy, %axes, true, true)
      %dx: $0 = Reshape(%sum, %part)
      return %dx
    })",
                          operand);
}

TEST(SumToSizesTest, MakesOneCallOfFive) {
  ExpectRewrite(Sum, UndoingBroadcast("f32[?,?]"), R"(
    func @main(%dy: f32[?,?], %x: f32[?,?]) -> (f32[?,?]) {
      %part = Shape(%x)
      %0 = TupleGetItem(%part, 0)
      %1 = TupleGetItem(%part, 1)
      %dx = hypha.SumTo(%dy, %0, %1)
      return %dx
    })");
}

TEST(SumToSizesTest, LeavesASumToALowerRankAlone) {
  ExpectUnchanged(Sum, UndoingBroadcast("f32[?]"));
}

}  // namespace
}  // namespace hypha::pipeline
