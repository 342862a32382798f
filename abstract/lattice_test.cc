#include "abstract/lattice.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "abstract/elements.h"
#include "abstract/stable_vector.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"

namespace hypha::abstract {
namespace {

class LatticeTest : public testing::Test {
 protected:
  Value Typed(const std::string& text) { return lattice_.FromType(*ir::ParseType(text)); }
  Value Known(const std::string& text) { return lattice_.Constant(*ir::ParseLiteral(text)); }
  Value RefTo(int weight, const std::string& type, bool sparse = false) {
    return lattice_.Ref(weight, Typed(type), Typed(type), sparse);
  }

  // Families of leaves, most of which join with the others of their family.
  std::vector<std::vector<Value>> Families() {
    return {{Known("1"), Known("2"), Typed("i64"), lattice_.Size(ir::Dim::Named("N"))},
            {Known("1.5"), Known("nan"), Typed("f64"), Typed("f32")},
            {Known("f32[2]{1}"), Known("f32[2]{1, 2}"), Typed("f32[2]"), Typed("f32[3]"),
             Typed("f32[N]"), Typed("f32[?]"), Typed("f32[2,3]"), Typed("f32[*]"), Typed("i32[2]"),
             RefTo(0, "f32[2]"), RefTo(1, "f32[2]", true), RefTo(2, "f32[3]", true)},
            {Known("i64[2]{1, 2}"), Known("i64[2]{1, 3}"), Known("i64[2]{4, 3}"), Typed("i64[2]"),
             Typed("i64[3]"),
             WithElements(lattice_, Typed("i64[2]"), {{ir::Dim::Named("N"), ir::Dim(3)}})},
            {Known("(1, 2)"), Known("(1, 3)"), Known("(1,)"), Known("()"), Typed("(i64, ...)")},
            {lattice_.Function(0), lattice_.Function(1), lattice_.Function(2)},
            {lattice_.Key(0, Typed("f32[2]"), true), lattice_.Key(1, Typed("f32[3]"), false),
             lattice_.Key(2, Typed("i64"), false), Typed("key")},
            {lattice_.RefKey(0), lattice_.RefKey(1), Typed("refkey")},
            {Known("\"a\""), Known("\"b\""), Typed("str"), Known("f32"), Known("none")},
            {Typed("env"), Typed("monad")}};
  }

  // Three values of one layout.
  std::vector<Value> Triple(int depth) {
    std::vector<Value> triple;
    const unsigned form = depth == 0 ? 0 : random_() % 5;
    if (form < 2) {
      const std::vector<Value>& family = families_[random_() % families_.size()];
      for (int i = 0; i < 3; ++i) triple.push_back(family[random_() % family.size()]);
      return triple;
    }
    const std::vector<Value> first = Triple(depth - 1);
    const std::vector<Value> second = Triple(depth - 1);
    for (int i = 0; i < 3; ++i) {
      triple.push_back(form == 2   ? lattice_.Tuple({first[i], second[i]})
                       : form == 3 ? lattice_.Dict({"a", "b"}, {first[i], second[i]})
                                   : lattice_.Tagged(first[i]));
    }
    return triple;
  }

  Value Join(Value a, Value b) { return a && b ? lattice_.Join(a, b) : Value(); }

  Lattice lattice_;
  std::mt19937 random_{7};
  std::vector<std::vector<Value>> families_ = Families();
};

// Join is idempotent, commutative and associative, between bottom and undetermined.
TEST_F(LatticeTest, JoinObeysTheLaws) {
  int joined = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const std::vector<Value> triple = Triple(2);
    const Value a = triple[0];
    const Value b = triple[1];
    const Value c = triple[2];
    SCOPED_TRACE(a.ToString() + " | " + b.ToString() + " | " + c.ToString());
    ASSERT_EQ(Join(a, a), a);
    ASSERT_EQ(Join(a, b), Join(b, a));
    ASSERT_EQ(Join(Join(a, b), c), Join(a, Join(b, c)));
    ASSERT_EQ(Join(a, lattice_.Of(Kind::kBottom)), a);
    ASSERT_TRUE(Join(a, lattice_.Of(Kind::kUndetermined)).Is(Kind::kUndetermined));
    joined += static_cast<bool>(Join(Join(a, b), c));
  }
  EXPECT_GT(joined, 2000);
}

// Broadening and widening only go up and settle at once; reading and sensitivity keep the order.
TEST_F(LatticeTest, OperationsAreMonotone) {
  for (int trial = 0; trial < 5000; ++trial) {
    const std::vector<Value> triple = Triple(2);
    const Value a = triple[0];
    const Value broad = lattice_.DropConstants(a);
    const Value wide = lattice_.Widen(triple[1], a);
    SCOPED_TRACE(a.ToString() + " | " + triple[1].ToString());
    ASSERT_TRUE(lattice_.LiesWithin(a, broad));
    ASSERT_EQ(lattice_.DropConstants(broad), broad);
    ASSERT_TRUE(lattice_.LiesWithin(a, wide));
    ASSERT_EQ(lattice_.Widen(wide, a), wide);
    ASSERT_TRUE(lattice_.LiesWithin(lattice_.Read(a), lattice_.Read(wide)));
    ASSERT_TRUE(lattice_.LiesWithin(lattice_.Sensitivity(a), lattice_.Sensitivity(wide)));
    ASSERT_EQ(lattice_.Refine(a, wide.type()), a);
  }
}

// A long tuple that is reached by updates is the same value as one that is made at once, and what
// is derived from its items is right before they are ever listed.
TEST_F(LatticeTest, UpdatedTuplesAreInterned) {
  const std::vector<Value> choices = {Known("1"), Typed("f32[?]"), RefTo(0, "f32[2]"),
                                      lattice_.Function(0), Known("((1, 2), 3)")};
  std::vector<Value> items(40, choices[0]);
  Value tuple = lattice_.Tuple(items);
  for (int trial = 0; trial < 2000; ++trial) {
    // So few positions are set that the same tuples come up again by other paths.
    const size_t position = random_() % 5 * 8;
    items[position] = choices[random_() % choices.size()];
    tuple = lattice_.WithItem(tuple, position, items[position]);
    ASSERT_EQ(tuple.item(position), items[position]);
    const auto has = [&](int choice) { return std::ranges::count(items, choices[choice]); };
    ASSERT_EQ(tuple.parts().holds_unknown_size, has(1) > 0);
    ASSERT_EQ(tuple.parts().holds_reference, has(2) > 0);
    ASSERT_EQ(tuple.parts().holds_function, has(3) > 0);
    ASSERT_EQ(tuple.parts().depth, has(4) > 0 ? 3 : 1);
    ASSERT_EQ(tuple.parts().leaves, 40 + 2 * has(4));
    if (trial % 3 != 0) continue;
    ASSERT_EQ(lattice_.Tuple(items), tuple);
    ASSERT_EQ(lattice_.Tuple({tuple}).type().items()[0].items()[position], items[position].type());
    ASSERT_EQ(tuple.items(), items);
    ASSERT_EQ(tuple.constant().has_value(), has(0) + has(4) == 40);
  }
}

// Each join that the language describes gives the type it names.
TEST_F(LatticeTest, JoinsAsTheLanguageSays) {
  EXPECT_EQ(Join(Known("1"), Known("2")), Typed("i64"));
  EXPECT_EQ(Join(Typed("f32[2,3]"), Typed("f32[4,3]")), Typed("f32[?,3]"));
  EXPECT_EQ(Join(Typed("f32[2]"), Typed("f32[2,1]")), Typed("f32[*]"));
  EXPECT_EQ(Join(Known("(1,)"), Known("(1, 2)")), Typed("(i64, ...)"));
  EXPECT_EQ(Join(RefTo(0, "f32[2]"), RefTo(1, "f32[2]")), Typed("ref<f32[2]>"));
  EXPECT_TRUE(Join(RefTo(0, "f32[2]"), Typed("f32[2]")).parts().may_be_reference);
  EXPECT_FALSE(Join(Typed("f32"), Typed("f32[]")));
  EXPECT_FALSE(Join(Typed("f32[2]"), Typed("f16[2]")));
}

// A conflict is reported with the path to the part that differs.
TEST_F(LatticeTest, ConflictHasAPath) {
  const Conflict conflict =
      lattice_.FindConflict(Typed("(i64, (f32, f32[2]))"), Typed("(i64, (f32, i32[2]))"));
  EXPECT_EQ(conflict.path, "[1][1]");
  EXPECT_EQ(conflict.right, Typed("i32[2]"));
}

// Broadening forgets constants, and never a key or a function.
TEST_F(LatticeTest, BroadenKeepsIdentities) {
  const std::vector<Value> kept = {RefTo(1, "f32[2]"), lattice_.RefKey(1), lattice_.Function(3),
                                   lattice_.Key(4, Typed("f32"), false)};
  EXPECT_EQ(lattice_.DropConstants(lattice_.Tuple({Known("f32[2]{1}"), lattice_.Tuple(kept)})),
            lattice_.Tuple({Typed("f32[2]"), lattice_.Tuple(kept)}));
}

// An annotation narrows what is inferred, or is refused.
TEST_F(LatticeTest, RefineMeetsAnAnnotation) {
  EXPECT_EQ(lattice_.Refine(Typed("f32[?,3]"), *ir::ParseType("f32[2,?]")), Typed("f32[2,3]"));
  EXPECT_FALSE(lattice_.Refine(Typed("f32[N]"), *ir::ParseType("f32[N+1]")));
  EXPECT_FALSE(lattice_.Refine(Typed("f32[]"), *ir::ParseType("f32")));
}

// Items keep their order and their addresses, across blocks of every size.
TEST(StableVectorTest, ItemsNeverMove) {
  StableVector<int> list;
  std::vector<const int*> addresses;
  for (int i = 0; i < 5000; ++i) addresses.push_back(&list.emplace_back(i));
  int next = 0;
  for (const int& item : list) {
    ASSERT_EQ(item, next);
    ASSERT_EQ(&item, addresses[next++]);
  }
  EXPECT_EQ(next, 5000);
}

}  // namespace
}  // namespace hypha::abstract
