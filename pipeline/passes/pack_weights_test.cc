#include "pipeline/passes/pack_weights.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Pack(ssa::Module& module) { PackWeights(module); }

std::string Layer(int rows, const std::string& last_step = "") {
  return absl::Substitute(R"(
    weight %w: f32[128,128]
    func @main(%x: f32[$0,128]) -> (f32[$0,128]) {
      %y = Load(%w, none)
      %z = MatMul(%x, %y, false, false)
      $1
      return %z
    })",
                          rows, last_step);
}

TEST(PackWeightsTest, PacksTheWeightInAMemoizedFunction) {
  ExpectRewrite(Pack, Layer(32), R"(
    weight %w: f32[128,128]

    func @main(%x: f32[32,128]) -> (f32[32,128]) {
      %y: f32[128,128] = Load(%w, none)
      %0: f32[?] = call @packed()
      %z: f32[32,128] = hypha.PackedMatMul(%x, %y, false, false, %0)
      return %z
    }

    func @packed() -> (f32[?]) memoized {
      %0: f32[128,128] = Load(%w, none)
      %1: f32[?] = hypha.PackColumns(%0, false)
      return %1
    })");
}

TEST(PackWeightsTest, LeavesAThinProductAlone) { ExpectUnchanged(Pack, Layer(4)); }

TEST(PackWeightsTest, LeavesAWeightThatIsWrittenAlone) {
  ExpectUnchanged(Pack, Layer(32, "%new = Assign(%w, %y)"));
}

}  // namespace
}  // namespace hypha::pipeline
