#include "pipeline/rebatch/rebatch.h"

#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "ir/text/parser.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"

namespace hypha::pipeline {
namespace {

// The new result type and the rewrites, or the refusal.
std::string Outcome(std::string_view inputs, std::string_view body, const ir::Dim& size) {
  const ops::Registry registry = ops::StandardRegistry();
  const auto module = ir::ParseModule(absl::StrCat("graph @main(", inputs, ") {", body, "}"));
  if (!module.ok()) return module.status().ToString();
  const auto rebatched = Rebatch(*module, 0, size, registry);
  if (!rebatched.ok()) return ir::DiagnosticsOf(rebatched.status())[0].message;
  const auto analysis = Analyze(std::make_shared<ir::Module>(rebatched->module), registry);
  if (!analysis.ok()) return analysis.status().ToString();
  std::string outcome = analysis->result_type().ToString();
  for (const ir::Diagnostic& warning : rebatched->warnings) {
    absl::StrAppend(&outcome, "; ", warning.message);
  }
  return outcome;
}

// The batch becomes a number or a name, and each rewrite is listed.
TEST(RebatchTest, RewritesTargets) {
  EXPECT_EQ(Outcome("%x: f32[64,4,5]", "return Reshape(%x, (64, -1))", 2),
            "f32[2,20]; Reshape to (64, -1) is now to (2, -1)");
  EXPECT_EQ(Outcome("%x: f32[64,4,5]", "%y: f32[64,20] = Reshape(shape=(64, -1), x=%x) return %y",
                    ir::Dim::Named("N")),
            "f32[N,20]; Reshape to (64, -1) is now to (-1, 20)");
}

// The batch is followed through a transpose, into a merged axis and out again.
TEST(RebatchTest, FollowsTheBatch) {
  EXPECT_EQ(
      Outcome("%x: f32[2,3,2]",
              "return Reshape(Reshape(Transpose(%x, (1, 0, 2)), (6, 2)), (3, 2, 2))", 5),
      "f32[3,5,2]; Reshape to (6, 2) is now to (15, 2); Reshape to (3, 2, 2) is now to (3, 5, 2)");
}

// A size that equals the batch by chance stays, as does a target that already follows the input.
TEST(RebatchTest, LeavesOtherSizes) {
  EXPECT_EQ(Outcome("%x: f32[1,3]",
                    "return (Add(%x, Reshape(f32[3]{1}, (1, 3))), Reshape(%x, (-1, 1, 3)), "
                    "Reshape(%x, Shape(%x)))",
                    4),
            "(f32[4,3], f32[4,1,3], f32[4,3])");
}

// Where a -1 could hold the batch, the target was written for any batch size. The 2 beside it
// equals the old batch, and so still gets a warning.
TEST(RebatchTest, PrefersAnOpenSize) {
  EXPECT_EQ(Outcome("%x: f32[2,2]", "return Reshape(Reshape(%x, (-1,)), (-1, 2))", 5),
            "f32[5,2]; the constant (-1, 2) of this Reshape may hold a size of the export, which "
            "has changed");
}

// A slice that spans the batch goes on doing so, and one of a part of it stays as it is.
TEST(RebatchTest, RewritesSlices) {
  EXPECT_EQ(Outcome("%x: f32[4,4]", "return Slice(%x, (0, 0), (4, 4))", 6),
            "f32[6,4]; Slice with size (4, 4) is now with size (-1, 4)");
  EXPECT_EQ(Outcome("%x: f32[4,4]", "return StridedSlice(%x, (0, 0), (4, 4), (1, 2))", 6),
            "f32[6,2]; StridedSlice with end_mask 0 is now with end_mask 1");
  EXPECT_EQ(Outcome("%x: f32[4,4]", "return Slice(%x, (0, 0), (2, 4))", 6), "f32[2,4]");
}

// A fill follows the batch along the axis where it meets it, and only there.
TEST(RebatchTest, RewritesFills) {
  EXPECT_EQ(
      Outcome("%x: f32[2,3]", "return Concat((Fill(f32, (2, 2), 1), %x), 1)", ir::Dim::Named("N")),
      "f32[N,5]; size 0 of the constant (2, 2) now follows the batch");
  EXPECT_EQ(Outcome("%x: f32[2,2]", "return Add(%x, f32[2,2]{1, 2, 1, 2})", 5),
            "f32[5,2]; size 0 of the constant f32[2,2]{1, 2, 1, 2} now follows the batch");
  EXPECT_EQ(
      Outcome("%x: f32[1,3]", "return Concat((Tile(f32[1,1]{7}, (1, 1)), %x), 1)", 5).substr(0, 8),
      "f32[5,4]");
}

// A constant that may hold the old size, but cannot be shown to, is reported.
TEST(RebatchTest, WarnsOfWhatMayHoldTheBatch) {
  for (const std::string_view body :
       {"return Div(ReduceSum(%x, 0), 4)", "return Div(ReduceSum(%x, 0), 3.0)",
        "return Mul(ReduceSum(%x), f32[]{0.05})", "return Gather(%x, 3)",
        "return Slice(%x, (2, 0), (2, 5))", "return Fill(f32, (4,), 0)"}) {
    EXPECT_TRUE(absl::StrContains(Outcome("%x: f32[4,5]", body, 6), "may hold a size")) << body;
  }
  for (const std::string_view body :
       {"return Div(ReduceSum(%x, 1), 5)", "return Gather(%x, 3, 1)", "return Add(%x, 4)"}) {
    EXPECT_FALSE(absl::StrContains(Outcome("%x: f32[4,5]", body, 6), ";")) << body;
  }
}

// What cannot be told or rewritten is refused with the reason.
TEST(RebatchTest, Refuses) {
  const std::string_view cases[][3] = {
      {"%x: f32[2,6]", "return Reshape(%x, (3, 4))", "keeps the samples apart"},
      {"%x: f32[2,2]", "return Reshape(Reshape(%x, (4,)), (2, 2))", "several of these sizes"},
      {"%x: f32[2], %y: f32[3]", "return %x", "both 2 and 3"},
      {"%x: f32[2]", "return Add(%x, f32[2]{1, 2})", "by rewriting shapes alone"},
      {"%x: f32[2,2,1]", "return Reshape(Reshape(%x, (-1, 1)), (2, -1, 1))", "several of these"},
      {"%x: f32[2,?]", "return Reshape(%x, (2, -1))", "second -1"},
      {"%x: f32[2]", "graph @f(%y) { return Reshape(%y, (2, 1)) } return (@f(%x), @f(f32[2]{1}))",
       "different shapes"},
      {"%n: i64", "return %n", "no batch"},
  };
  for (const auto& [inputs, body, words] : cases) {
    const std::string outcome = Outcome(inputs, body, ir::Dim::Named("N"));
    EXPECT_TRUE(absl::StrContains(outcome, words)) << words << " is not in: " << outcome;
  }
}

}  // namespace
}  // namespace hypha::pipeline
