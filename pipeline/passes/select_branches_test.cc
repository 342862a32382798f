#include "pipeline/passes/select_branches.h"

#include <string>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"

namespace hypha::pipeline {
namespace {

std::string Loop(const std::string& choice, const std::string& step) {
  return absl::StrReplaceAll(R"(
    switch s0(i64) -> (i64)
    switch s1(i64) -> (i64)
    func @main(%n: i64) -> (i64) {
      %c = Less(0, %n)
      %r: i64 = branch s0(%c, %n)
      return %r
    }
    func @trip(%n: i64) in s0 {
      %big = Less(9, %n)
      CHOICE
      %c = Less(0, %m)
      %r: i64 = branch s0(%c, %m)
      return %r
    }
    func @end(%n: i64) in s0 { return %n }
    func @then(%n: i64) in s1 {
      %t = STEP
      return %t
    }
    func @else(%n: i64) in s1 { return 0 })",
                             {{"CHOICE", choice}, {"STEP", step}});
}

TEST(SelectBranchesTest, RunsBothArms) {
  ExpectRewrite(SelectBranches, Loop("%m: i64 = branch s1(%big, %n)", "FloorDiv(%n, 2)"),
                Loop("%0 = FloorDiv(%n, 2)\n %m = Select(%big, %0, 0)", "FloorDiv(%n, 2)"));
}

TEST(SelectBranchesTest, LeavesAnArmThatMayFail) {
  ExpectUnchanged(SelectBranches, Loop("%m: i64 = branch s1(%big, %n)", "FloorDiv(100, %n)"));
}

}  // namespace
}  // namespace hypha::pipeline
