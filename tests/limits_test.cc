// An input past a limit of docs/limits.md is refused by name, under a cap on memory.

#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tests/onnx_models.h"
#include "tools/cli/command_line.h"

namespace hypha::tests {
namespace {

constexpr rlim_t kMemoryCap = 200'000'000;

std::string Write(const std::string& name, std::string_view contents) {
  const std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

// In each copy of `text`, $I stands for the number of the copy and $N for that of the next.
std::string Repeat(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) {
    all += absl::StrReplaceAll(text, {{"$I", absl::StrCat(i)}, {"$N", absl::StrCat(i + 1)}});
  }
  return all;
}

std::string Main(std::string_view parameters, std::string_view result) {
  return absl::StrCat("graph @main(", parameters, ") { return ", result, " }\n");
}

std::string Derivative(int order, std::string_view graph) {
  return absl::StrCat(Repeat("Grad(", order), graph, Repeat(")", order));
}

[[noreturn]] void RunUnderCap(std::vector<std::string> arguments) {
  // A sanitizer has mapped terabytes before the test starts.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  const rlimit cap = {kMemoryCap, kMemoryCap};
  if (setrlimit(RLIMIT_DATA, &cap) != 0) std::abort();
#endif
  std::ostringstream out;
  std::_Exit(cli::RunCommandLine(std::move(arguments), {.out = out, .err = std::cerr}));
}

void ExpectRefusal(const std::vector<std::string>& arguments, const std::string& message) {
  EXPECT_EXIT(RunUnderCap(arguments), testing::ExitedWithCode(1), message);
}

void ExpectRefusalOfText(std::string_view text, const std::string& message) {
  ExpectRefusal({Write("program.anf", text)}, message);
}

void ExpectAcceptanceOfText(std::string_view text) {
  EXPECT_EXIT(RunUnderCap({Write("program.anf", text)}), testing::ExitedWithCode(0), "");
}

void ExpectRefusalOfModel(const proto::Model& model, const std::string& message) {
  ExpectRefusal({Write("model.onnx", model.SerializeAsString())}, message);
}

// The files are sparse, so they take no room.
TEST(LimitsTest, SizesOfFiles) {
  for (const std::string name : {"large.anf", "large.onnx", "large.mindir"}) {
    const std::string path = Write(name, "");
    std::filesystem::resize_file(path, uintmax_t{1} << 31);
    ExpectRefusal({path}, "limit (is 2147483647|of 2 GiB)");
    std::filesystem::remove(path);
  }
}

TEST(LimitsTest, ArrayThatClaimsMoreThanItHolds) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (4000000000,)}\n";
  const std::string start = {
      '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, static_cast<char>(header.size()), 0};
  const std::string array = Write("array.npy", start + header);
  std::filesystem::resize_file(array, uintmax_t{1} << 30);
  ExpectRefusal({Write("program.anf", Main("%x", "%x")), "x=" + array}, "takes 16000000000 bytes");
  std::filesystem::remove(array);
}

TEST(LimitsTest, Tensors) {
  ExpectRefusalOfText(Main("%x: f32[" + Repeat("1,", 64) + "1]", "%x"), "limit of rank 64");
  ExpectRefusalOfText(Main("", "Fill(f32, (1073741824, 1073741824), 0)"),
                      "limit is 72057594037927936 elements");
}

TEST(LimitsTest, Nesting) {
  constexpr int kDepth = 100'000;
  ExpectRefusalOfText(Main("", Repeat("Neg(", kDepth) + "1" + Repeat(")", kDepth)),
                      "nested more than 200 deep");
  ExpectRefusalOfText(Main("%x: " + Repeat("(", kDepth) + "f32" + Repeat(",)", kDepth), "%x"),
                      "nested more than 200 deep");
  ExpectRefusalOfText(
      "graph @main(%v0: f32) {\n" + Repeat("%v$N = (%v$I,)\n", 1000) + "return %v1000 }",
      "nest more than 200 deep");
}

TEST(LimitsTest, ValuesInATuple) {
  ExpectRefusalOfText(
      "graph @main(%v0: f32) {\n" + Repeat("%v$N = (%v$I, %v$I)\n", 60) + "return %v60 }",
      "more than 4194304 values");
}

TEST(LimitsTest, Primitives) {
  ExpectRefusalOfText(Main("%x: f32[0]", "Split(%x, 0, 1048577)"), "at most 1048576");
  const std::string product = "graph @f(%x) { return ReduceProd(Mul(%x, f64[2]{1})) }" +
                              Main("%x: f64", Derivative(18, "@f") + "(%x)");
  ExpectRefusal({Write("program.anf", product), "x=1.0", "--run"}, "at most 16 directions");
}

TEST(LimitsTest, ArgumentsThatGrowWithoutEnd) {
  const auto loop = [](std::string_view first, std::string_view next,
                       std::string_view result = "0") {
    return absl::StrCat("graph @any(*%rest) { return 0 }\n graph @loop(%n, %x) {",
                        "graph @more() { return @loop(Sub(%n, 1), ", next, ") }",
                        "graph @done() { return ", result, " }",
                        "return Switch(Greater(%n, 0), @more, @done)() }",
                        Main("%n: i64", absl::StrCat("@loop(%n, ", first, ")")));
  };
  ExpectRefusalOfText(loop("1", "(%x,)"), "grows without end");
  ExpectRefusalOfText(loop("1", "(%x, %x)"), "grows without end");
  ExpectRefusalOfText(loop("@any", "Partial(%x, %n)", /*result=*/"%x()"), "Partial.*without end");
  ExpectRefusalOfText(loop("Sin", "TupleGetItem(J(@any)(%x), 1)"), "backpropagators, without end");
}

TEST(LimitsTest, FunctionsThatOneCallReaches) {
  ExpectRefusalOfText(
      "graph @make(%x) { graph @get() { return %x } return @get }" +
          Main("%i: i64", "SwitchLayer(%i, (" + Repeat("@make($I),", 20'000) + "))()"),
      "more than 16387 functions");
}

// Each graph is called with twice as many structures as the one before it.
TEST(LimitsTest, Contexts) {
  const auto chain = [](std::string_view link, int length) {
    return absl::StrCat(Repeat(link, length), "graph @f", length, "(%c, %t) { return 1 }",
                        Main("%c: bool", "@f0(%c, 0)"));
  };
  constexpr std::string_view kTwoCalls =
      "graph @f$I(%c, %t) { return Add(@f$N(%c, (%t, 1)), @f$N(%c, (%t, 1.0))) }\n";
  constexpr std::string_view kBranch = R"(
    graph @f$I(%c, %t) {
      graph @whole() { return @f$N(%c, (%t, 1)) }
      graph @real() { return @f$N(%c, (%t, 1.0)) }
      return Switch(%c, @whole, @real)()
    })";
  constexpr std::string_view kTwoGraphs = R"(
    graph @whole$I(%c, %t) { return @f$N(%c, (%t, 1)) }
    graph @real$I(%c, %t) { return @f$N(%c, (%t, 1.0)) }
    graph @f$I(%c, %t) { return Add(@whole$I(%c, %t), @real$I(%c, %t)) })";
  constexpr std::string_view kTwoCallsOfAValue = R"(
    graph @f$I(%c, %t) {
      %next = Partial(@f$N, %c)
      return Add(%next((%t, 1)), %next((%t, 1.0)))
    })";
  constexpr std::string_view kClosureGivenToAGraph = R"(
    graph @apply$I(%f, %x) { return %f(%x) }
    graph @f$I(%c, %t) {
      graph @next(%x) { return @f$N(%c, (%t, %x)) }
      return Add(@apply$I(@next, 1), @apply$I(@next, 1.0))
    })";
  constexpr std::string_view kClosureMapped = R"(
    graph @f$I(%c, %t) {
      graph @next(%x) { return @f$N(%c, (%t, %x)) }
      return TupleGetItem(HyperMap(@next, (1, 1.0)), 0)
    })";
  constexpr std::string_view kClosureChosen = R"(
    graph @f$I(%c, %t) {
      graph @next(%x) { return @f$N(%c, (%t, %x)) }
      %i = Cast(%c, i64)
      return Add(SwitchLayer(%i, (@next, @next))(1), SwitchLayer(%i, (@next, @next))(1.0))
    })";
  // Each call has two callees, which lead to the same contexts.
  constexpr std::string_view kTwoWaysToOneClosure = R"(
    graph @f$I(%c, %t) {
      graph @next(%x) { return @f$N(%c, (%t, %x)) }
      %either = Switch(%c, @next, Partial(@next))
      return Add(%either(1), %either(1.0))
    })";
  const std::string message = "analysis needs more than [0-9]+ contexts";
  ExpectRefusalOfText(chain(kTwoGraphs, 30), message);
  ExpectRefusalOfText(chain(kTwoCallsOfAValue, 30), message);
  ExpectRefusalOfText(chain(kTwoCalls, 30), message);
  ExpectRefusalOfText(chain(kBranch, 30), message);
  ExpectRefusalOfText(chain(kClosureGivenToAGraph, 30), message);
  ExpectRefusalOfText(chain(kClosureMapped, 30), message);
  ExpectRefusalOfText(chain(kClosureChosen, 30), message);
  ExpectRefusalOfText(chain(kTwoWaysToOneClosure, 30), message);
  // No one graph has many contexts here: 1,024 structures each pass through 2,000 graphs.
  ExpectRefusalOfText(absl::StrCat(Repeat(kTwoCalls, 10), "graph @f10(%c, %t) { return @g0(%t) }",
                                   Repeat("graph @g$I(%t) { return @g$N(%t) }", 2000),
                                   "graph @g2000(%t) { return 1 }", Main("%c: bool", "@f0(%c, 0)")),
                      message);
  // This is the shortest chain that is past the limit.
  ExpectRefusalOfText(chain(kTwoCalls, 19), message);
  // These are long enough to be forecast, and are within the limit.
  ExpectAcceptanceOfText(chain(kTwoWaysToOneClosure, 13));
  ExpectAcceptanceOfText(chain(kTwoCalls, 14));
  // This doubles at every link, but forgets all but its last ten choices.
  ExpectAcceptanceOfText(absl::StrCat(
      Repeat("graph @f$I(%c, %t) { return Add(@f$N(%c, @push(%t, 1)), @f$N(%c, @push(%t, 1.0))) }",
             24),
      "graph @f24(%c, %t) { return 1 } graph @push(%t, %x) { return (%x",
      Repeat(", TupleGetItem(%t, $I)", 9), ") }",
      Main("%c: bool", absl::StrCat("@f0(%c, (", Repeat("0, ", 9), "true))"))));
  // Joining these closures would make calls that each reach thousands of them.
  ExpectAcceptanceOfText(chain(kClosureGivenToAGraph, 13));
  ExpectAcceptanceOfText(chain(kClosureMapped, 13));
}

TEST(LimitsTest, StatementsToDifferentiate) {
  const auto derivative = [](int order, std::string_view body) {
    return absl::StrCat("graph @f(%x) {", body, "}",
                        Main("%x: f64", Derivative(order, "@f") + "(%x)"));
  };
  constexpr std::string_view kLoop = R"(
      graph @more() { return @f(Mul(Sin(%x), %x)) }
      graph @done() { return %x }
      return Switch(Greater(%x, 0.5), @more, @done)())";
  const std::string message = "would grow past [0-9]+ statements";
  ExpectRefusalOfText(derivative(30, kLoop), message);
  ExpectRefusalOfText(derivative(30, "return Log(%x)"), message);
  // This is the lowest order that is past the limit.
  ExpectRefusalOfText(derivative(20, "return Sigmoid(%x)"), message);
  // This grows large enough to be forecast, and is within the limit.
  ExpectAcceptanceOfText(derivative(16, "return Tanh(%x)"));
}

TEST(LimitsTest, NestingOfOnnxSubgraphs) {
  proto::Model model = EmptyModel({2});
  proto::Graph* graph = model.mutable_graph();
  for (int depth = 0; depth < 1000; ++depth) {
    proto::Node& branch = AddNode(*graph, "If", {"x"}, "y");
    graph = AddAttribute(branch, "then_branch", proto::Attribute::GRAPH).mutable_g();
  }
  ExpectRefusalOfModel(model, "nested more than 31 deep");
}

TEST(LimitsTest, OnnxFunctions) {
  ExpectRefusalOfModel(ChainOfFunctions(3, /*calls=*/2, "F1"), "calls itself");
  ExpectRefusalOfModel(ChainOfFunctions(1000, /*calls=*/1, "Neg"), "more than 200 functions");
  ExpectRefusalOfModel(ChainOfFunctions(60, /*calls=*/2, "Neg"), "limit of 1048576 parts");
}

TEST(LimitsTest, OnnxExternalData) {
  Write("data", "12345678");
  ExpectRefusalOfModel(WithExternalWeight("data", "0", int64_t{1} << 40), "has only 8");
  ExpectRefusalOfModel(WithExternalWeight("data", "9223372036854775807"), "has only 8");
}

TEST(LimitsTest, OnnxOperators) {
  proto::Model einsum = EmptyModel({2});
  proto::Node& product =
      AddNode(*einsum.mutable_graph(), "Einsum", std::vector<std::string>(65, "x"), "y");
  AddAttribute(product, "equation", proto::Attribute::STRING).set_s(Repeat("i,", 64) + "i->i");
  ExpectRefusalOfModel(einsum, "at most 64 operands");

  proto::Model transform = EmptyModel({1, 1'000'000, 1});
  AddNode(*transform.mutable_graph(), "DFT", {"x"}, "y");
  ExpectRefusalOfModel(transform, "at most 8192 points");
}

TEST(LimitsTest, ProgramsWrittenAsOnnx) {
  const auto expect_refusal = [](const std::string& text, const std::string& message) {
    ExpectRefusal({Write("program.anf", text), "--emit=onnx", "--output=" + Write("out.onnx", "")},
                  message);
  };
  expect_refusal(Repeat("graph @f$I(%x) { return @f$N(Sin(@f$N(%x))) }\n", 40) +
                     "graph @f40(%x) { return Cos(%x) }" + Main("%x: f32[2]", "@f0(%x)"),
                 "more than 262144 statements");
  expect_refusal(Repeat(R"(graph @f$I(%x) {
                             graph @more() { return Sin(@f$N(%x)) }
                             graph @done() { return %x }
                             return Switch(Greater(%x, $I.0), @more, @done)()
                           })",
                        40) +
                     "graph @f40(%x) { return Cos(%x) }" + Main("%x: f32[]", "@f0(%x)"),
                 "nest more than 30 deep");
}

}  // namespace
}  // namespace hypha::tests
