#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/text/parser.h"
#include "pipeline/ssa/text/printer.h"

namespace hypha::ssa {
namespace {

using ::testing::HasSubstr;

// The text as it is printed after parsing, or the error.
std::string Reprinted(std::string_view text) {
  const auto module = Parse(std::string(text), "test.ssa", ops::StandardRegistry());
  return module.ok() ? Print(**module) : std::string(module.status().message());
}

// Every kind of declaration, instruction and operand is printed as it was read.
TEST(SsaTextTest, PrintsWhatItParsed) {
  constexpr char kText[] = R"(weight %w: f32[2] sparse_grad = f32[2]{1, 2}
external @g
closure k0(f32[2] id 3)
layer s0(f32[2]) -> ()
method s1(f32[2]) -> (f32[2]) awaits reverse @id
method s2() -> (f32[2])

func @main(%x: f32[?], %i: i64) -> (f32[2]) {
  %y: f32[2] = check "%y"(%x) may_fail
  branch s0(%i, %y)
  %z: f32[2], %back: fn = transform s1(%y)
  %f: fn = closure k0(%z)
  %u: f32[2] = invoke s2(%f)
  %e: env = EnvSetItem(known(env), known(key(f32[2], id 4)), %u)
  %"a b": f32[2] = external @g(%e, (1, "two"))
  %v: f32[2] = unknown "Odd"(%w)
  %n: f32[2] = Neg(%v) fused
  %s: f32[2] = Add(%n, %"a b") sum
  %r: f32[2] = call @id(%s)
  return %r
}

func @arm(%x: f32[2]) in s0 {
  return
}

func @get(%x: f32[2]) in s2 of k0 {
  return %x
}

func @id(%x: f32[2]) -> (f32[2]) {
  return %x
}
)";
  EXPECT_EQ(Reprinted(kText), kText);
}

// A type keeps all that analysis knew.
TEST(SsaTextTest, KeepsEveryKindOfType) {
  for (const char* type :
       {"const (1, f32[1]{2})", "size(2*N+1)", "maybe_ref f32[N,?]", "(i64, ...)", "(fn,)",
        "ref(f32[2], id 0, sparse, detached, origin i64)", "key(undetermined)", "refkey(id 0)",
        "refkey()", R"(dict("a": none))", "j(f32)", "never"}) {
    const std::string text = absl::StrCat("weight %w: f32[2]\n\nfunc @main(%x: ", type, ") -> (",
                                          type, ") {\n  return %x\n}\n");
    EXPECT_EQ(Reprinted(text), text);
  }
}

// Each fault that the parser or the verifier finds is placed and named.
TEST(SsaTextTest, RefusesWhatIsMalformed) {
  const auto fault = [](std::string_view code) {
    return Reprinted(absl::StrCat(
        "closure k0(i64 id 0)\n switch s0() -> ()\n func @main(%x: f32[2]) -> (f32[2]) {\n", code,
        "\n return %x }\n func @f(%n: i64) -> () { return }"));
  };
  EXPECT_THAT(fault("%y = Neg(%z)"), HasSubstr("test.ssa:4:10: error: z is not defined"));
  EXPECT_THAT(fault("%x = Neg(%x)"), HasSubstr("x is defined twice"));
  EXPECT_THAT(fault("%y = Nonesuch(%x)"), HasSubstr("no primitive named Nonesuch"));
  EXPECT_THAT(fault("%y = MatMul(%x, 1)"), HasSubstr("MatMul: "));
  EXPECT_THAT(fault("%y: i32[2] = Neg(%x)"), HasSubstr("result 0 is i32[2], but should be f32[2]"));
  EXPECT_THAT(fault("%y: f32[2] = Add(%x)"), HasSubstr("not given each of its operands"));
  EXPECT_THAT(fault("call @g()"), HasSubstr("g is not defined"));
  EXPECT_THAT(fault("call @f()"), HasSubstr("there should be 1 argument, not 0"));
  EXPECT_THAT(fault("call @f(%x)"), HasSubstr("argument 0 is f32[2], but should be i64"));
  EXPECT_THAT(fault("%f: fn = closure k0(1.5)"), HasSubstr("capture 0 is f64"));
  EXPECT_THAT(fault("branch s0(true)"), HasSubstr("cannot select from this callee set"));
  EXPECT_THAT(fault("%y = Neg(%x) fused"), HasSubstr("fused with nothing"));
  EXPECT_THAT(fault("%y = Neg(%x) fused\n %z = Neg(%y)\n %u = Neg(%y)"),
              HasSubstr("used outside it"));
  EXPECT_THAT(Reprinted(""), HasSubstr("a function"));
}

}  // namespace
}  // namespace hypha::ssa
