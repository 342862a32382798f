#include "pipeline/passes/absorb_transposes.h"

#include "gtest/gtest.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Absorb(ssa::Module& module) {
  AbsorbTransposes(module);
  RemoveDeadCode(module);
}

TEST(AbsorbTransposesTest, TurnsTheFlagOfEachOperand) {
  ExpectRewrite(Absorb, R"(
    func @main(%x: f32[5,2,3], %w: f32[4,3]) -> (f32[5,2,4]) {
      %a = Transpose(%x, (0, 2, 1))
      %b = Transpose(%w, (1, 0))
      %y = BatchMatMul(%a, %b, true, false)
      return %y
    })",
                R"(
    func @main(%x: f32[5,2,3], %w: f32[4,3]) -> (f32[5,2,4]) {
      %y = BatchMatMul(%x, %w, false, true)
      return %y
    })");
}

TEST(AbsorbTransposesTest, LeavesOtherAxesAndUnknownFlagsAlone) {
  ExpectUnchanged(Absorb, R"(
    func @main(%x: f32[2,2,2], %w: f32[2,2], %flag: bool) -> (f32[2,2,2]) {
      %a = Transpose(%x, (2, 0, 1))
      %b = Transpose(%w, (1, 0))
      %y: f32[2,2,2] = BatchMatMul(%a, %b, false, %flag)
      return %y
    })");
}

}  // namespace
}  // namespace hypha::pipeline
