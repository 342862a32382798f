#include "pipeline/passes/tape_loops.h"

#include <string>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

void Tape(ssa::Module& module) {
  if (TapeLoops(module)) CleanUp(module);
}

// The gradient of a loop that squares a value of this type.
std::string SquaringLoop(const std::string& type) {
  return absl::Substitute(R"(
    closure k0(fn id 0, $0 id 1)
    closure k1()
    switch s0($0, i64, i64) -> ($0, fn)
    method s1($0) -> ($0)
    func @main(%x: $0, %n: i64) -> ($0) {
      %c = Less(0, %n)
      %y: $0, %k: fn = branch s0(%c, %x, 0, %n)
      %d: $0 = invoke s1(%k, %y)
      return %d
    }
    func @step(%x: $0, %i: i64, %n: i64) in s0 {
      %y = Square(%x)
      %j = Add(%i, 1)
      %c = Less(%j, %n)
      %z: $0, %later: fn = branch s0(%c, %y, %j, %n)
      %k: fn = closure k0(%later, %x)
      return %z, %k
    }
    func @done(%x: $0, %i: i64, %n: i64) in s0 {
      %k: fn = closure k1()
      return %x, %k
    }
    func @back(%later: fn, %x: $0, %dz: $0) in s1 of k0 {
      %dy: $0 = invoke s1(%later, %dz)
      %dx = Mul(%dy, %x)
      return %dx
    }
    func @last(%dz: $0) in s1 of k1 {
      return %dz
    })",
                          type);
}

// Each trip stores `%x`, and the last function stores where the tape stood at the start.
TEST(TapeLoopsTest, TurnsBothRecursionsIntoLoops) {
  ExpectRewrite(Tape, SquaringLoop("f64[]"), R"(
    switch s0(f64[], i64, i64, i64, i64[?], i64) -> (f64[], i64[?], i64)
    switch s1(f64[], i64, i64[?], i64) -> (f64[])

    func @main(%0: f64[], %1: i64) -> (f64[]) {
      %2: bool = Less(0, %1)
      %3: f64[], %4: i64[?], %5: i64 = branch s0(%2, %0, 0, %1, 0, i64[0]{}, 0)
      %6: i64 = hypha.Recorded(%4, %5, -1)
      %7: i64 = Add(%5, -1)
      %8: bool = Less(%6, %7)
      %9: f64[] = branch s1(%8, %3, %6, %4, %7)
      return %9
    }

    func @step(%0: f64[], %1: i64, %2: i64, %3: i64, %4: i64[?], %5: i64) in s0 {
      %6: f64[] = Square(%0)
      %7: i64 = Add(%1, 1)
      %8: bool = Less(%7, %2)
      %9: i64[?] = hypha.Record(%4, %5, %0)
      %10: i64 = Add(%5, 1)
      %11: f64[], %12: i64[?], %13: i64 = branch s0(%8, %6, %7, %2, %3, %9, %10)
      return %11, %12, %13
    }

    func @done(%0: f64[], %1: i64, %2: i64, %3: i64, %4: i64[?], %5: i64) in s0 {
      %6: i64[?] = hypha.Record(%4, %5, %3)
      %7: i64 = Add(%5, 1)
      return %0, %6, %7
    }

    func @back(%0: f64[], %1: i64, %2: i64[?], %3: i64) in s1 {
      %4: f64[] = hypha.Recorded(%2, %3, -1)
      %5: i64 = Add(%3, -1)
      %6: f64[] = Mul(%0, %4)
      %7: bool = Less(%1, %5)
      %8: f64[] = branch s1(%7, %6, %1, %2, %5)
      return %8
    }

    func @back.1(%0: f64[], %1: i64, %2: i64[?], %3: i64) in s1 {
      return %0
    })");
}

TEST(TapeLoopsTest, PushesSmallTensors) {
  ExpectRewrite(Tape, SquaringLoop("f64[2]"), R"(
    switch s0(f64[2], i64, i64, i64, i64[?], i64, env) -> (f64[2], i64[?], i64, env)
    switch s1(f64[2], i64, i64, env) -> (f64[2])

    func @main(%0: f64[2], %1: i64) -> (f64[2]) {
      %2: bool = Less(0, %1)
      %3: f64[2], %4: i64[?], %5: i64, %6: env = branch s0(%2, %0, 0, %1, 0, i64[0]{}, 0, known(env))
      %7: i64 = hypha.Recorded(%4, %5, -1)
      %8: i64 = Add(%5, -1)
      %9: bool = Less(%7, %8)
      %10: f64[2] = branch s1(%9, %3, %7, %8, %6)
      return %10
    }

    func @step(%0: f64[2], %1: i64, %2: i64, %3: i64, %4: i64[?], %5: i64, %6: env) in s0 {
      %7: f64[2] = Square(%0)
      %8: i64 = Add(%1, 1)
      %9: bool = Less(%8, %2)
      %10: i64[?] = hypha.Record(%4, %5, 0)
      %11: i64 = Add(%5, 1)
      %12: env = hypha.Push(%6, %0)
      %13: f64[2], %14: i64[?], %15: i64, %16: env = branch s0(%9, %7, %8, %2, %3, %10, %11, %12)
      return %13, %14, %15, %16
    }

    func @done(%0: f64[2], %1: i64, %2: i64, %3: i64, %4: i64[?], %5: i64, %6: env) in s0 {
      %7: i64[?] = hypha.Record(%4, %5, %3)
      %8: i64 = Add(%5, 1)
      return %0, %7, %8, %6
    }

    func @back(%0: f64[2], %1: i64, %2: i64, %3: env) in s1 {
      %4: i64 = Add(%2, -1)
      %5: (env, f64[2]) = hypha.Pop(%3)
      %6: env = TupleGetItem(%5, 0)
      %7: f64[2] = TupleGetItem(%5, 1)
      %8: f64[2] = Mul(%0, %7)
      %9: bool = Less(%1, %4)
      %10: f64[2] = branch s1(%9, %8, %1, %4, %6)
      return %10
    }

    func @back.1(%0: f64[2], %1: i64, %2: i64, %3: env) in s1 {
      return %0
    })");
}

TEST(TapeLoopsTest, LeavesALoopThatSavesLargeTensorsAlone) {
  ExpectUnchanged(Tape, SquaringLoop("f64[512]"));
}

}  // namespace
}  // namespace hypha::pipeline
