// Proves that a gradient which is probably not what was meant gets a warning, and others do not.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "pipeline/driver.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The warnings on `Grad(@f)(%x)`, where `@f(%x, %n)` has this body and %n is not known.
std::vector<std::string> WarningsOn(std::string_view body,
                                    const ir::Literal& x = ir::Literal::Float(3)) {
  const ir::Literal n = ir::Literal::Int(2);
  const pipeline::Analysis analysis =
      Analyze({{"%input", x, x.type()}, {"%n", n, n.type()}},
              absl::StrCat("graph @f(%x) {\n", body, "\n}\nreturn Grad(@f)(%input)"))
          .value();
  std::vector<std::string> messages;
  for (const ir::Diagnostic& warning : analysis.warnings()) messages.push_back(warning.message);
  return messages;
}

// A loop that runs `trip` and ends with `result`.
std::string Loop(std::string_view trip, std::string_view result) {
  return absl::StrCat("graph @loop(%i) {\n graph @done() { return ", result,
                      " }\n graph @next() {\n", trip,
                      "\n return @loop(Add(%i, 1)) }\n return Switch(Less(%i, %n), @next, @done)() "
                      "}\n return @loop(0)");
}

TEST(WarningsTest, SlopeOfAFloatForAnInteger) {
  const ir::Literal three = ir::Literal::Int(3);
  EXPECT_THAT(WarningsOn("return Mul(0.25, Square(%x))", three),
              ElementsAre(HasSubstr("truncated")));
  EXPECT_THAT(WarningsOn("return Square(%x)", three), IsEmpty());
  EXPECT_THAT(WarningsOn("return Mul(%n, Square(%x))"), IsEmpty());
}

TEST(WarningsTest, ValueThatOnlyAWriteCarries) {
  const auto is_about_w = ElementsAre(HasSubstr("written to %w"));
  EXPECT_THAT(WarningsOn("AssignAdd(%w, Square(%x))\n return ReduceSum(%w)"), is_about_w);
  EXPECT_THAT(WarningsOn("Assign(%w, Square(%x))\n return %w"), is_about_w);
  EXPECT_THAT(WarningsOn(Loop("AssignAdd(%w, Square(%x))", "ReduceSum(Load(%w))")), is_about_w);
}

// Counters and running statistics are written on purpose, and do not go into the result.
TEST(WarningsTest, WritesThatDoNotReachTheResult) {
  EXPECT_THAT(WarningsOn("AssignAdd(%w, 1)\n return Mul(%w, %x)"), IsEmpty());
  EXPECT_THAT(WarningsOn("%y = Mul(%w, %x)\n Assign(%w, %y)\n return %y"), IsEmpty());
  EXPECT_THAT(WarningsOn(Loop("Assign(%w, Add(Mul(%w, 0.9), %x))", "Mul(%v, %x)")), IsEmpty());
}

}  // namespace

}  // namespace hypha::tests
