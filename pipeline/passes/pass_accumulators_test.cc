#include "pipeline/passes/pass_accumulators.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Accumulate(ssa::Module& module) {
  if (PassAccumulators(module)) CleanUp(module);
}

// The gradient of a loop that reads x[i] in a branch. `total` combines what the later trips give,
// which is %later_dx, with what the branch gives, which is %own_dx.
std::string LoopWithBranch(const std::string& total) {
  return absl::Substitute(R"(
    closure k0(fn id 0, fn id 1)
    closure k1()
    closure k2(i64 id 2)
    closure k3()
    switch s0(i64, i64) -> (fn)
    method s1(f64[]) -> (f64[9])
    switch s2(i64) -> (fn)
    method s3(f64[]) -> (f64[9])
    func @main(%n: i64) -> (f64[9]) {
      %c = Less(0, %n)
      %k: fn = branch s0(%c, 0, %n)
      %dx: f64[9] = invoke s1(%k, f64[]{1})
      return %dx
    }
    func @step(%i: i64, %n: i64) in s0 {
      %reads = Less(%i, 5)
      %own: fn = branch s2(%reads, %i)
      %j = Add(%i, 1)
      %c = Less(%j, %n)
      %later: fn = branch s0(%c, %j, %n)
      %k: fn = closure k0(%later, %own)
      return %k
    }
    func @done(%i: i64, %n: i64) in s0 {
      %k: fn = closure k1()
      return %k
    }
    func @read(%i: i64) in s2 {
      %k: fn = closure k2(%i)
      return %k
    }
    func @skip(%i: i64) in s2 {
      %k: fn = closure k3()
      return %k
    }
    func @back(%later: fn, %own: fn, %dy: f64[]) in s1 of k0 {
      %later_dx: f64[9] = invoke s1(%later, %dy)
      %own_dx: f64[9] = invoke s3(%own, %dy)
      %dx = $0
      return %dx
    }
    func @last(%dy: f64[]) in s1 of k1 {
      return f64[9]{0}
    }
    func @read_back(%i: i64, %dy: f64[]) in s3 of k2 {
      %at = MakeTuple(%i)
      %dx = StridedSliceGrad(%dy, (9,), %at, (0,), (1,), 0, 0, 0, 0, 1)
      return %dx
    }
    func @skip_back(%dy: f64[]) in s3 of k3 {
      return f64[9]{0}
    })",
                          total);
}

TEST(PassAccumulatorsTest, HandsTheSumToTheArms) {
  ExpectRewrite(Accumulate, LoopWithBranch("Add(%later_dx, %own_dx) sum"), R"(
    closure k0(fn id 0, fn id 1)
    closure k1()
    closure k2(i64 id 2)
    closure k3()
    switch s0(i64, i64) -> (fn)
    method s1(f64[]) -> (f64[9])
    switch s2(i64) -> (fn)
    method s3(f64[], f64[9]) -> (f64[9])

    func @main(%n: i64) -> (f64[9]) {
      %c: bool = Less(0, %n)
      %k: fn = branch s0(%c, 0, %n)
      %dx: f64[9] = invoke s1(%k, f64[]{1})
      return %dx
    }

    func @step(%i: i64, %n: i64) in s0 {
      %reads: bool = Less(%i, 5)
      %own: fn = branch s2(%reads, %i)
      %j: i64 = Add(%i, 1)
      %c: bool = Less(%j, %n)
      %later: fn = branch s0(%c, %j, %n)
      %k: fn = closure k0(%later, %own)
      return %k
    }

    func @done(%i: i64, %n: i64) in s0 {
      %k: fn = closure k1()
      return %k
    }

    func @read(%i: i64) in s2 {
      %k: fn = closure k2(%i)
      return %k
    }

    func @skip(%i: i64) in s2 {
      %k: fn = closure k3()
      return %k
    }

    func @back(%later: fn, %own: fn, %dy: f64[]) in s1 of k0 {
      %later_dx: f64[9] = invoke s1(%later, %dy)
      %own_dx: f64[9] = invoke s3(%own, %dy, %later_dx)
      return %own_dx
    }

    func @last(%dy: f64[]) in s1 of k1 {
      return f64[9]{0}
    }

    func @read_back(%i: i64, %dy: f64[], %0: f64[9]) in s3 of k2 {
      %at: (i64,) = MakeTuple(%i)
      %dx: f64[9] = StridedSliceGrad(%dy, (9,), %at, (0,), (1,), 0, 0, 0, 0, 1)
      %1: f64[9] = Add(%0, %dx) sum
      return %1
    }

    func @skip_back(%dy: f64[], %0: f64[9]) in s3 of k3 {
      return %0
    })");
}

TEST(PassAccumulatorsTest, LeavesAResultThatIsNoTermAlone) {
  ExpectUnchanged(Accumulate, LoopWithBranch("Mul(%later_dx, %own_dx)"));
}

}  // namespace
}  // namespace hypha::pipeline
