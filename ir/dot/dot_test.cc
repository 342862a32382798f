#include "ir/dot/dot.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"

namespace hypha::ir {
namespace {

// Graphs are clusters, edges have types, and weights and captured values look different.
TEST(DotTest, TellsThingsApart) {
  const std::string dot = PrintDot(*ParseModule(R"(
    weight %w: f32[2]
    graph @main(%x: f32[N,2]) {
      graph @scale() { return Mul(%x, %w) }
      return @scale()
    })"));
  for (const std::string_view part :
       {"subgraph cluster_1", R"(w0_2 [label="%w", shape=cylinder)",
        R"(w0_2 -> n1 [label=" f32[2]"])", R"(n0 -> n1 [label=" f32[N,2]", style=dashed)",
        "n2 -> n1 [lhead=cluster_1"}) {
    EXPECT_TRUE(absl::StrContains(dot, part)) << part << " is not in: " << dot;
  }
}

// Quotes, backslashes and entities in a name stay text.
TEST(DotTest, EscapesNames) {
  const std::string dot = PrintDot(*ParseModule(R"(graph @f(%"a\"]\\N&lt;");)"));
  EXPECT_TRUE(absl::StrContains(dot, R"([label="%\"a\\\"]\\\\N&amp;lt;\"")")) << dot;
}

}  // namespace
}  // namespace hypha::ir
