#include "pipeline/passes/split_envs.h"

#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

// An env that crosses a call becomes a flag and a value for each key that is read.
TEST(SplitEnvsTest, PassesEntriesApart) {
  ExpectRewrite([](ssa::Module& module) { EXPECT_TRUE(SplitEnvs(module)); }, R"(
    switch s0(f64) -> (env)
    func @main(%c: bool, %x: f64) -> (f64) {
      %e: env = branch s0(%c, %x)
      %r: f64 = EnvGetItem(%e, known(key(f64, id 0)), 5.0)
      return %r
    }
    func @set(%x: f64) in s0 {
      %e: env = EnvSetItem(known(env), known(key(f64, id 0)), %x)
      return %e
    }
    func @unset(%x: f64) in s0 { return known(env) })",
                R"(
    switch s0(f64) -> (bool, f64)
    func @main(%c: bool, %x: f64) -> (f64) {
      %0: bool, %1: f64 = branch s0(%c, %x)
      %r = Switch(%0, %1, 5.0)
      return %r
    }
    func @set(%x: f64) in s0 { return true, %x }
    func @unset(%x: f64) in s0 { return false, 0.0 })");
}

// An env stays when it leaves the program, and when only the run knows the size of an entry.
TEST(SplitEnvsTest, LeavesOtherEnvsAlone) {
  const auto split = [](ssa::Module& module) { EXPECT_FALSE(SplitEnvs(module)); };
  ExpectUnchanged(split, R"(
    func @main(%x: f64) -> (env) {
      %e: env = call @set(%x)
      return %e
    }
    func @set(%x: f64) -> (env) {
      %e: env = EnvSetItem(known(env), known(key(f64, id 0)), %x)
      return %e
    })");
  ExpectUnchanged(split, R"(
    func @main(%x: f64[?]) -> (f64[?]) {
      %e: env = call @set(%x)
      %r: f64[?] = EnvGetItem(%e, known(key(f64[?], id 0)), %x)
      return %r
    }
    func @set(%x: f64[?]) -> (env) {
      %e: env = EnvSetItem(known(env), known(key(f64[?], id 0)), %x)
      return %e
    })");
}

}  // namespace
}  // namespace hypha::pipeline
