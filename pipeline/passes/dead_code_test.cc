#include "pipeline/passes/dead_code.h"

#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"

namespace hypha::pipeline {
namespace {

// A value that only feeds itself round a loop is dead, with its parameter and its result.
TEST(DeadCodeTest, RemovesWhatALoopOnlyCarries) {
  ExpectRewrite(RemoveDeadCode, R"(
    switch s0(i64, f32[2]) -> (i64, f32[2])
    func @main(%n: i64, %x: f32[2]) -> (i64) {
      %more = Greater(%n, 0)
      %count: i64, %unused: f32[2] = branch s0(%more, %n, %x)
      return %count
    }
    func @body(%n: i64, %x: f32[2]) in s0 {
      %m = Sub(%n, 1)
      %y = Exp(%x)
      %more = Greater(%m, 0)
      %a: i64, %b: f32[2] = branch s0(%more, %m, %y)
      return %a, %b
    }
    func @exit(%n: i64, %x: f32[2]) in s0 { return %n, %x }
    func @orphan() -> () { return })",
                R"(
    switch s0(i64) -> (i64)
    func @main(%n: i64, %x: f32[2]) -> (i64) {
      %more = Greater(%n, 0)
      %count: i64 = branch s0(%more, %n)
      return %count
    }
    func @body(%n: i64) in s0 {
      %m = Sub(%n, 1)
      %more = Greater(%m, 0)
      %a: i64 = branch s0(%more, %m)
      return %a
    }
    func @exit(%n: i64) in s0 { return %n })");
}

// A closure stops holding what no method reads, and an env what nothing looks up.
TEST(DeadCodeTest, RemovesCapturesAndEntries) {
  ExpectRewrite(RemoveDeadCode, R"(
    closure k0(f64 id 0, env id 1)
    method s0() -> (f64)
    func @main(%x: f64) -> (f64) {
      %a: env = EnvSetItem(known(env), known(key(f64, id 2)), %x)
      %b: env = EnvSetItem(%a, known(key(f64, id 3)), %x)
      %f: fn = closure k0(%x, %b)
      %r: f64 = invoke s0(%f)
      return %r
    }
    func @get(%x: f64, %e: env) in s0 of k0 {
      %r: f64 = EnvGetItem(%e, known(key(f64, id 2)), 0.0)
      return %r
    })",
                R"(
    closure k0(env id 1)
    method s0() -> (f64)
    func @main(%x: f64) -> (f64) {
      %a: env = EnvSetItem(known(env), known(key(f64, id 2)), %x)
      %f: fn = closure k0(%a)
      %r: f64 = invoke s0(%f)
      return %r
    }
    func @get(%e: env) in s0 of k0 {
      %r: f64 = EnvGetItem(%e, known(key(f64, id 2)), 0.0)
      return %r
    })");
}

// Every instruction of @main is live, and yet its calls lose operands.
TEST(DeadCodeTest, RemovesOperandsFromAFunctionThatIsAllLive) {
  for (const auto pass : {RemoveDeadCode, RemoveUncalledAndDeadCode}) {
    ExpectRewrite(pass, R"(
      switch s0(f64, f64) -> (f64)
      func @main(%c: bool, %x: f64) -> (f64) {
        %r: f64 = call @middle(%c, %x, %x)
        return %r
      }
      func @middle(%c: bool, %x: f64, %y: f64) -> (f64) {
        %r: f64 = branch s0(%c, %x, %x)
        return %r
      }
      func @then(%a: f64, %b: f64) in s0 { return %a }
      func @else(%a: f64, %b: f64) in s0 { return 0.0 }
      func @uncalled(%c: bool, %x: f64) -> (f64) {
        %r: f64 = call @middle(%c, %x, %x)
        return %r
      })",
                  R"(
      switch s0(f64) -> (f64)
      func @main(%c: bool, %x: f64) -> (f64) {
        %r: f64 = call @middle(%c, %x)
        return %r
      }
      func @middle(%c: bool, %x: f64) -> (f64) {
        %r: f64 = branch s0(%c, %x)
        return %r
      }
      func @then(%a: f64) in s0 { return %a }
      func @else(%a: f64) in s0 { return 0.0 })");
  }
}

// Checks, writes and unknown primitives stay although nothing uses them, and so do their callers.
TEST(DeadCodeTest, LeavesChecksAndEffectsAlone) {
  ExpectUnchanged(RemoveDeadCode, R"(
    weight %w: f32[3]
    func @main(%x: f32[?], %i: i64) -> (i64) {
      %y: f32[3] = check(%x) may_fail
      call @look(%x, %i)
      %written = Assign(%w, 1.0)
      %other: f32[3] = unknown "ApplyRMSProp"(%w)
      return 3
    }
    func @look(%x: f32[?], %i: i64) -> () {
      %element = Gather(%x, %i) may_fail
      return
    })");
}

}  // namespace
}  // namespace hypha::pipeline
