#include "ops/composite/composites.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "abstract/lattice.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"
#include "ops/composite/library.h"
#include "ops/composite/questions.h"
#include "ops/definition/registry.h"

namespace hypha::ops {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr CompositeFile kFiles[] = {{"common", R"(
graph @twice(%x) { return Add(%x, %x) }
)"},
                                    {"test", R"(
graph @Halve(%x) { return If(IsFloat(%x), Div(%x, 2), FloorDiv(%x, 2)) }
graph @Flat(%x) {
  %sum = @twice(%x)
  return If(IsOneOf(RankOf(%sum), 1), %sum, Reshape(%sum, Sub(0, 1)))
}
graph @row(%i, %x) { return Gather(%x, %i) }
graph @Rows(%x) { return Map(@row, TupleGetItem(Shape(%x), 0), %x) }
graph @Round(%x, %mode="down") {
  return If(IsOneOf(%mode, "down"), %x, Refuse("the mode ", %mode, " is not supported"))
}
graph @Product(%x, %y) { return MatMul(%y, @twice(%x)) }
graph @Minus(%x, %y) { return Sub(%x, %y) }
graph @Broken(%x) { return this does not parse }
)"}};

class CompositesTest : public testing::Test {
 protected:
  // Each argument is a type, or else a literal.
  Expansion Expand(std::string_view name, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& keywords = {}) {
    std::vector<Value> values;
    for (const std::string& text : arguments) {
      const absl::StatusOr<ir::Type> type = ir::ParseType(text);
      values.push_back(type.ok() ? lattice_.FromType(*type)
                                 : lattice_.Constant(*ir::ParseLiteral(text)));
    }
    return composites_.Expand(*composites_.library().FindOperator(name), values, keywords);
  }

  // The primitives that it calls and the type of its result, or else its error.
  static std::string Show(const Expansion& expansion) {
    if (expansion.failure) return expansion.failure->message;
    std::string text;
    for (const Expansion::Step& step : expansion.steps) text += step.primitive->name + " ";
    return absl::StrCat(text, "-> ", expansion.result.type.Brief());
  }

  Registry registry_ = StandardRegistry();
  abstract::Lattice lattice_;
  Composites composites_{registry_, lattice_, {}, CompositeLibrary(kFiles)};
};

// Only the chosen side of an If leaves steps, and a question leaves none.
TEST_F(CompositesTest, TypesChooseTheExpansion) {
  EXPECT_EQ(Show(Expand("test.Halve", {"f32[2]"})), "Div -> f32[2]");
  EXPECT_EQ(Show(Expand("test.Halve", {"i32[N]"})), "FloorDiv -> i32[N]");
}

// A question may be about a value that the composite computed, and arithmetic on constants folds.
TEST_F(CompositesTest, IntermediateValuesAreInferred) {
  EXPECT_EQ(Show(Expand("test.Flat", {"f32[6]"})), "Add -> f32[6]");
  EXPECT_EQ(Show(Expand("test.Flat", {"f32[2,3]"})), "Add Reshape -> f32[6]");
}

// A count must be known, and a huge one cannot make a huge program.
TEST_F(CompositesTest, MapNeedsAModestCount) {
  EXPECT_THAT(Show(Expand("test.Rows", {"f32[2,3]"})), HasSubstr("-> (f32[3], f32[3])"));
  EXPECT_THAT(Show(Expand("test.Rows", {"f32[N,3]"})), HasSubstr("must be known"));
  EXPECT_THAT(Show(Expand("test.Rows", {"f32[1099511627776]"})), HasSubstr("pass the limit"));
}

TEST_F(CompositesTest, RefusalSaysWhy) {
  EXPECT_EQ(Show(Expand("test.Round", {"f32[2]"})), "-> f32[2]");
  EXPECT_EQ(Show(Expand("test.Round", {"f32[2]", "\"up\""}, {"mode"})),
            "Round: the mode up is not supported");
  EXPECT_THAT(Show(Expand("test.Round", {"f32[2]", "1"}, {"digits"})), HasSubstr("digits"));
}

// The failure of a primitive names the composite, and blames only the caller's own arguments.
TEST_F(CompositesTest, FailureIsTheCallers) {
  const Expansion expansion = Expand("test.Product", {"f32[2,3]", "f32[4,5]"});
  ASSERT_TRUE(expansion.failure);
  EXPECT_THAT(expansion.failure->message, testing::StartsWith("Product: MatMul: "));
  EXPECT_THAT(expansion.failure->blamed, ElementsAre(1));
}

// None of these lookups parses @Broken.
TEST_F(CompositesTest, LibraryFindsOperatorsOnly) {
  CompositeLibrary& library = composites_.library();
  EXPECT_EQ(library.FindOperator("test.Minus")->ForwardsTo(), "Sub");
  EXPECT_EQ(library.FindOperator("test.Product")->ForwardsTo(), "");
  for (const char* name : {"test.row", "test.", "Halve", "other.Halve", "test.Absent"}) {
    EXPECT_EQ(library.FindOperator(name), nullptr) << name;
  }
}

// Every graph that is built in parses, and names only what exists, on every path through it.
TEST(StandardCompositesTest, EveryNameIsDefined) {
  const Registry registry = StandardRegistry();
  const std::vector<std::string_view> forms = {"If", "Map", "Iterate", "Refuse", "Like"};
  CompositeLibrary library;
  for (const CompositeFile& file : StandardCompositeFiles()) {
    ASSERT_FALSE(library.Names(file.folder).empty());
    for (const std::string_view name : library.Names(file.folder)) {
      const ir::Module& module = library.Find(file.folder, name)->module;
      for (const ir::Graph& graph : module.graphs) {
        EXPECT_NE(library.Find(file.folder, graph.name), nullptr) << name << ": @" << graph.name;
      }
      for (const std::string& word : module.primitives) {
        const bool is_foreign = file.folder.starts_with("export/") && word.find('.') != word.npos;
        EXPECT_TRUE(is_foreign || registry.Find(word) != nullptr || FindQuestion(word) != nullptr ||
                    std::ranges::count(forms, word) != 0)
            << name << ": " << word;
      }
    }
  }
}

}  // namespace
}  // namespace hypha::ops
