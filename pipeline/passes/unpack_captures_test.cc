#include "pipeline/passes/unpack_captures.h"

#include "gtest/gtest.h"
#include "pipeline/passes/testing.h"

namespace hypha::pipeline {
namespace {

TEST(UnpackCapturesTest, CapturesIndicesAndSizes) {
  ExpectRewrite(UnpackCaptures, R"(
    closure k0((i64,) id 0, f32[?] id 1)
    method s0() -> (((i64,), (i64,)))
    func @main(%i: (i64,), %x: f32[?]) -> (((i64,), (i64,))) {
      %f: fn = closure k0(%i, %x)
      %r: ((i64,), (i64,)) = invoke s0(%f)
      return %r
    }
    func @method(%i: (i64,), %x: f32[?]) in s0 of k0 {
      %shape = Shape(%x)
      %both = MakeTuple(%i, %shape)
      return %both
    })",
                R"(
    closure k0(i64 id 2, i64 id 3)
    method s0() -> (((i64,), (i64,)))
    func @main(%i: (i64,), %x: f32[?]) -> (((i64,), (i64,))) {
      %0 = TupleGetItem(%i, 0)
      %1 = Shape(%x)
      %2 = TupleGetItem(%1, 0)
      %f: fn = closure k0(%0, %2)
      %r: ((i64,), (i64,)) = invoke s0(%f)
      return %r
    }
    func @method(%0: i64, %1: i64) in s0 of k0 {
      %i = MakeTuple(%0)
      %shape = MakeTuple(%1)
      %both = MakeTuple(%i, %shape)
      return %both
    })");
}

TEST(UnpackCapturesTest, LeavesAClosureWithoutIndices) {
  ExpectUnchanged(UnpackCaptures, R"(
    closure k0((f64,) id 0, f32[?] id 1)
    method s0() -> ((i64,))
    func @main(%t: (f64,), %x: f32[?]) -> ((i64,)) {
      %f: fn = closure k0(%t, %x)
      %r: (i64,) = invoke s0(%f)
      return %r
    }
    func @method(%t: (f64,), %x: f32[?]) in s0 of k0 {
      %shape = Shape(%x)
      return %shape
    })");
}

}  // namespace
}  // namespace hypha::pipeline
