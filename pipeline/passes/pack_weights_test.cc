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
    func @main() -> () { return })");
}

TEST(PackWeightsTest, LeavesAThinProductAlone) { ExpectUnchanged(Pack, Layer(4)); }

TEST(PackWeightsTest, LeavesAWeightThatIsWrittenAlone) {
  ExpectUnchanged(Pack, Layer(32, "%new = Assign(%w, %y)"));
}

}  // namespace
}  // namespace hypha::pipeline
