// The parser and the printer, against each other and against mistakes.

#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/tensor.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"

namespace hypha::ir {
namespace {

// The text as printed, or the errors.
std::string Reprint(std::string_view text, const PrintOptions& options = {}) {
  const auto module = ParseModule(std::string(text), "a.anf");
  return module.ok() ? PrintModule(*module, options) : std::string(module.status().message());
}

std::string Repeat(std::string_view text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

constexpr std::string_view kPrinted = R"(weight %"conv:0": f32[2,?] sparse_grad = f32[2,1]{1, -0.5}
weight %权重: i32[]

graph @later(%a, *%rest, %k: i64 = 3, **%named) -> fn(f32[*]) -> (i64, ...);

graph @main(%x: f32[2*N+1]) {
  %y: f32[2*N+1] = Neg(%x)
  graph @even(%x) {
    %1 = @odd(%y, x=%x, "a b"=(1, "two"))
    return %1
  }
  graph @odd(%y) {
    return @even
  }
  %2 = (%y, %"conv:0", Add)
  %3 = MakeTuple(1, 2)
  %4 = (%2,)
  return %4
}
)";

// Text in the printer's own style comes back unchanged.
TEST(TextTest, PrintsWhatItRead) { EXPECT_EQ(Reprint(kPrinted), kPrinted); }

// However an editor saved a file, it is the same program.
TEST(TextTest, ReadsFilesAsPeopleSaveThem) {
  const std::string text = absl::StrCat("# Комментарий\n", kPrinted);
  EXPECT_EQ(Reprint(absl::StrReplaceAll(text, {{"\n", "\r\n"}})), kPrinted);
  EXPECT_EQ(Reprint(absl::StrReplaceAll(text, {{"\n", "\r"}})), kPrinted);
  EXPECT_EQ(Reprint(absl::StrReplaceAll(text, {{"  ", "\t"}})), kPrinted);
  EXPECT_EQ(Reprint("\xEF\xBB\xBF" + text), kPrinted);
  EXPECT_EQ(Reprint(text + "# Latin-1 and no final newline: \xE9"), kPrinted);
}

// Nested calls become statements, in the order in which they are evaluated.
TEST(TextTest, NamesIntermediates) {
  EXPECT_EQ(
      Reprint("weight %w: f32[2] = 0 graph @f(%x,) { %y = %x G(A(), B(),)(C()) return (1,) }"),
      R"(weight %w: f32[2] = f32[2]{0}

graph @f(%x) {
  %y = Identity(%x)
  %1 = A()
  %2 = B()
  %3 = G(%1, %2)
  %4 = C()
  %5 = %3(%4)
  return (1,)
}
)");
}

// A call is placed where its callee starts.
TEST(TextTest, LocatesCalls) {
  const auto module = ParseModule("graph @f(%é) {\n return Neg(  J(@f)(%é)) }");
  ASSERT_TRUE(module.ok());
  const Place place = module->source->Resolve(module->nodes[2].location);
  EXPECT_EQ(std::pair(place.line, place.column), std::pair(2, 15));
}

// Every form of type and literal is spelled back as it was written.
TEST(TextTest, SpellsTypesAndLiterals) {
  for (const std::string_view text :
       {"bool", "f16[]", "f32[?,3]", "u8[*]", "f32[H*W,(H+1)//2-1,2*(W//2)]", "()", "(i64,)",
        "(i64, ...)", "ref<f32[2]>", "fn", "fn(f32[2], i8) -> fn() -> env", "j<j<f64>>",
        "(key, refkey, none, str, dtype, dict, monad, undetermined)"}) {
    const auto type = ParseType(text);
    EXPECT_EQ(type.ok() ? type->ToString() : type.status().ToString(), text);
  }
  for (const std::string_view text :
       {"-9223372036854775808", "-0.0", "2.0", "1e+300", "5e-324", "(inf, -inf, nan)", "f16(0.1)",
        "u8(255)", "(true, none, monad, f32, ())", R"("a\"\\\n\000z\377 é")", R"("\0011")",
        "f32[0,2]{}", "bool[2]{true, false}", "f32[100000,100000]{0.1}", "i8[]{-128}"}) {
    const auto literal = ParseLiteral(text);
    EXPECT_EQ(literal.ok() ? literal->ToString() : literal.status().ToString(), text);
  }
}

// Random bit patterns of every dtype survive printing.
TEST(TextTest, KeepsEveryBit) {
  std::mt19937 random(1);
  for (const DType dtype : kAllDTypes) {
    constexpr int kCount = 5000;
    std::string bytes(static_cast<size_t>(kCount) * ByteSize(dtype), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % (dtype == DType::kBool ? 2 : 256));
    const Literal literal = Literal::OfTensor(Tensor(dtype, {kCount}, bytes));
    const auto parsed = ParseLiteral(literal.ToString());
    ASSERT_TRUE(parsed.ok()) << parsed.status();
    EXPECT_TRUE(*parsed == literal) << DTypeName(dtype);
  }
}

// Each mistake is reported at its place, with its cause.
TEST(TextTest, ExplainsMistakes) {
  const auto body = [](std::string_view text) {
    return absl::StrCat("graph @f(%x) {\n", text, " }");
  };
  const std::pair<std::string, std::string_view> mistakes[] = {
      {body("return Add(%x, %x"), "2:19: error: expected ',' or ')' but found '}'"},
      {body("%total = %x return %totl"), "did you mean %total?"},
      {body("%x = 1 return %x"), "2:1: error: %x is defined twice"},
      {body("graph @g() { return %y } %y = 1 return 1"), "%y is not defined"},
      {body("@g() %y = 1 graph @g() { return @h } graph @h() { return %y } return 1"),
       "2:1: error: @g is used before %y, which it captures"},
      {body("graph @g(); graph @g(); return 1"), "@g is defined twice"},
      {body("graph @g() { graph @h(); return 1 } return @h"), "@h is not defined"},
      {body("%y = Neg\n(%x) return 1"), "needs a comma"},
      {body("%x return 1"), "must be a call"},
      {body("%y = 1"), "a graph ends in"},
      {body("return %x * 2"), "2:11: error: the language has no operator *"},
      {body("return %x * 2"), "write Mul(%x, 2)"},
      {body("return Neg(Exp(%x)/%x)"), "write Div(Exp(%x), %x)"},
      {body("return %x + %x * 2"), "write Add(%x, ...)"},
      {body("return %x -1"), "write Sub(%x, 1)"},
      {body("return %x ** -0.5"), "write Pow(%x, -0.5)"},
      {body("return %x % 2"), "write Mod(%x, 2)"},
      {body("return %x @ %x"), "write MatMul(%x, %x)"},
      {body("return F(%x <= 0, 1)"), "write LessEqual(%x, 0)"},
      {body("return %x != 0"), "write NotEqual(%x, 0)"},
      {body("return %x and %x"), "write LogicalAnd(%x, %x)"},
      {body("return %x // the input"), "a comment starts with #"},
      {body("return -%x"), "write Neg(%x)"},
      {body("return not %x"), "write LogicalNot("},
      {body("return %x[0]"), "TupleGetItem(%x, 0) for a tuple, or Gather(%x, 0)"},
      {body("return %x[1:]"), "StridedSlice(%x, "},
      {body("if %x { return 1 }"), "2:1: error: the language has no if"},
      {body("if (%x > 0) { return 1 }"), "Greater(%x, 0)"},
      {body("if (%x) { return 1 }"), "Switch(%condition, @on_true, @on_false)()"},
      {body("return 1 if %x else 2"), "Switch("},
      {body("return 1 if F(%x) else 2"), "Switch("},
      {body("return if (%x) %x else 2"), "Switch("},
      {body("return %x ? 1 : 2"), "Switch("},
      {body("while %x:"), "a graph that calls itself"},
      {"def f(x):", "graph @name"},
      {body("y = 1"), "starts with %"},
      {body("return % x"), "no space"},
      {body("%y: f32[N/2] = %x"), "divided with //"},
      {body("%a, %b = %x"), "(%a, %b) = "},
      {body("(%a) = %x"), "needs a comma"},
      {body("(%a, 1) = %x"), "expected a name"},
      {body("(%a, %a) = %x return 1"), "%a is defined twice"},
      {body("(%a, %b) = (%a, 1) return 1"), "%a is not defined"},
      {body(Repeat("(", 100'000) + Repeat(",)", 100'000) + " = %x"), "nested more than"},
      {body("return F(a=1, 2)"), "come before keywords"},
      {body("return F(a=1, a=2)"), "two values for a"},
      {body("return u8(256)"), "256 does not fit in u8"},
      {body("return 9223372036854775808"), "does not fit in i64"},
      {body("return f32[1]{1e39}"), "does not fit in f32"},
      {body("return i32[1]{1.5}"), "whole number"},
      {body("return f32[3]{1, 2}"), "has 3 elements but was given 2"},
      {body("return f32[N]{1}"), "a number for each size"},
      {body("return f32[4294967296,4294967296]{1}"), "has more than"},
      {body("return f32[-1]{1}"), "write ?"},
      {body("return f32[2]{...}"), "left out"},
      {body("return \"open"), "no closing"},
      {body(R"(return "\q")"), "escape"},
      {body("return F(\"é\"，1)"), "2:13: error: unexpected character \"，\" (U+FF0C)"},
      {body("return\xC2\xA0%x"), "unusual space"},
      {body("return %caf\xE9"), "not UTF-8"},
      {body("return " + Repeat("F(", 100'000)), "nested more than"},
      {body("return " + Repeat("(", 100'000)), "nested more than"},
      {body("%y: " + Repeat("j<fn() -> (", 100'000)), "nested more than"},
      {body("%y: f32[" + Repeat("-(", 100'000)), "nested more than"},
      {body("%y: f32[" + Repeat("1,", kMaxRank + 1)), "limit of rank"},
      {"graph @f(**%a, %b);", "after its **"},
      {"weight %w: f32[2] = f32[3]{1}", "its value is f32[3]"},
      {"weight %w: i32[2] = 1.5", "not a value of type i32[2]"},
      {"weight %w: u8[2] = 256", "not a value of type u8[2]"},
      {"weight %w: f16[2] = 70000", "not a value of type f16[2]"},
      {"weight %w: f32[2] = 1e300", "not a value of type f32[2]"},
      {"\xFF\xFEg", "UTF-16"},
  };
  for (const auto& [text, words] : mistakes) {
    const std::string message = Reprint(text);
    EXPECT_TRUE(absl::StrContains(message, words)) << words << " is not in: " << message;
  }
}

// A pattern is shorthand for a check of the length, and one TupleGetItem for each name.
TEST(TextTest, ExpandsPatterns) {
  EXPECT_EQ(Reprint(R"anf(graph @f(%x) {
    (%")": i64, _,  # Not ).
     (%b,)) = %x
    return %b
  })anf"),
            R"anf(graph @f(%x) {
  %1: (undetermined, undetermined, undetermined) = Identity(%x)
  %")": i64 = TupleGetItem(%1, 0)
  %2 = TupleGetItem(%1, 2)
  %3: (undetermined,) = Identity(%2)
  %b = TupleGetItem(%3, 0)
  return %b
}
)anf");
}

// Errors about names are all reported, once each, up to the limit.
TEST(TextTest, ReportsIndependentErrors) {
  EXPECT_EQ(DiagnosticsOf(ParseModule("graph @f() { return F(%a, %a, %b, @c) }").status()).size(),
            3);
  std::string text = "graph @f() { return F(";
  for (int i = 0; i < 1000; ++i) absl::StrAppend(&text, "%v", i, ",");
  EXPECT_EQ(DiagnosticsOf(ParseModule(text + ") }").status()).size(), kMaxErrorsShown);
}

// A name that would clash or hide something is changed, and the entry can be found again.
TEST(TextTest, MakesNamesUnique) {
  Builder builder;
  const Operand weight = builder.AddWeight({.name = "w", .type = *ParseType("f32[]")});
  const GraphId other = builder.AddGraph("main");
  const GraphId entry = builder.AddGraph("root");
  builder.module().entry = entry;
  const Operand x = builder.AddParameter(entry, "x");
  const Operand w = builder.AddParameter(entry, "w");
  const GraphId inner = builder.AddGraph("main", entry);
  const Operand sum = builder.Call(inner, Operand::OfGraph(other),
                                   {x, builder.AddParameter(inner, "x"), w, weight});
  builder.node(sum).name = "x.1";
  builder.Return(inner, Operand::OfGraph(entry));
  builder.Return(entry, Operand::OfGraph(inner));
  EXPECT_EQ(PrintModule(builder.module()), R"(weight %w: f32[]

graph @main.1();

graph @main(%x, %w.1) {
  graph @main.2(%x.2) {
    %x.1 = @main.1(%x, %x.2, %w.1, %w)
    return @main
  }
  return @main.2
}
)");
}

// Large tensors can be left out, but a splat is always short.
TEST(TextTest, LeavesOutLargeTensors) {
  EXPECT_EQ(Reprint("graph @f() { return (f32[3]{1, 2, 3}, f32[9]{1}) }", {.max_elements = 2}),
            "graph @f() {\n  return (f32[3]{...}, f32[9]{1})\n}\n");
}

// Graphs nested far deeper than the native stack allows are read, printed and read again.
TEST(TextTest, NestsGraphsWithoutLimit) {
  constexpr int kDepth = 20'000;
  const std::string printed = Reprint("graph @main(%x) {" + Repeat("graph @g() {", kDepth) +
                                      "return %x }" + Repeat("return @g() }", kDepth));
  EXPECT_TRUE(absl::StartsWith(printed, "graph @main(%x) {\n  graph @g() {\n"));
  EXPECT_LT(printed.size(), 300 * kDepth);
  EXPECT_TRUE(Reprint(printed) == printed);
}

}  // namespace
}  // namespace hypha::ir
