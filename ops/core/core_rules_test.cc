// The rules for functions, weights and envs, called directly.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ir/text/parser.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"

namespace hypha::ops {
namespace {

constexpr int32_t kDense = 0;
constexpr int32_t kSparse = 1;
constexpr int32_t kNamedValue = 7;

class CoreRulesTest : public testing::Test, private InferenceHost {
 protected:
  Value Typed(const std::string& text) { return lattice_.FromType(*ir::ParseType(text)); }
  Value Known(const std::string& text) { return lattice_.Constant(*ir::ParseLiteral(text)); }
  Value RefTo(int32_t weight) {
    const Value tensor = lattice_.FromType(weights_[weight].type);
    return lattice_.Ref(weight, tensor, tensor, weights_[weight].sparse_grad);
  }

  Value Infer(const std::string& name, const std::vector<Value>& arguments) {
    Call call(*registry_.Find(name), arguments, lattice_, this);
    const Value result = call.primitive().infer(call);
    message_ = call.failed() ? call.failure()->message : "";
    return call.failed() ? lattice_.Of(Kind::kPoison) : result;
  }

  testing::AssertionResult Refuses(const std::string& name, const std::vector<Value>& arguments,
                                   const std::string& cause) {
    Infer(name, arguments);
    if (message_.starts_with(name + ": ") && message_.find(cause) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << message_;
  }

  abstract::Lattice lattice_;
  const Value env_ = Typed("env");
  const Value pair_ = Typed("f32[2]");
  const Value function_ = lattice_.Function(0);
  const Value key_ = lattice_.Key(kNamedValue, pair_, /*sparse=*/false);
  std::optional<Wrapper> wrapper_;

 private:
  std::span<const ir::Weight> weights() const override { return weights_; }
  Value Wrap(Wrapper wrapper, std::span<const Value>) override {
    wrapper_ = wrapper;
    return lattice_.Function(1);
  }
  std::optional<int32_t> KeyOfArgument() override { return std::nullopt; }
  int32_t NumberedKey(int64_t number) override { return static_cast<int32_t>(100 + number); }

  const Registry registry_ = StandardRegistry();
  const std::vector<ir::Weight> weights_ = {
      {.name = "w", .type = pair_.type()},
      {.name = "table", .type = Typed("f32[9,4]").type(), .sparse_grad = true}};
  std::string message_;
};

// Identity keeps constants; Depend forgets them, but not keys or functions.
TEST_F(CoreRulesTest, IdentityAndDepend) {
  EXPECT_EQ(Infer("Identity", {Known("(1, f32[1]{2})")}), Known("(1, f32[1]{2})"));
  EXPECT_EQ(Infer("Depend", {Known("(1, f32[1]{2})"), pair_}), Typed("(i64, f32[1])"));
  EXPECT_EQ(Infer("Depend", {RefTo(kDense), pair_}), RefTo(kDense));
  EXPECT_EQ(Infer("Depend", {function_}), function_);
}

// ControlDepend is an unknown bool, unless both sides are several values.
TEST_F(CoreRulesTest, ControlDepend) {
  EXPECT_EQ(Infer("ControlDepend", {Known("(1, 2)"), Known("(1,)")}), Typed("bool"));
  EXPECT_TRUE(Refuses("ControlDepend", {Known("(1, 2)"), Known("(1, 2)")}, "both be tuples"));
}

// J wraps a function and tags anything else; Jinv needs a tag; Grad needs constant positions.
TEST_F(CoreRulesTest, JAndGrad) {
  EXPECT_EQ(Infer("J", {pair_}), Typed("j<f32[2]>"));
  EXPECT_EQ(wrapper_, std::nullopt);
  EXPECT_TRUE(Infer("J", {function_}).Is(Kind::kFunction));
  EXPECT_EQ(wrapper_, Wrapper::kJ);
  EXPECT_EQ(Infer("Jinv", {Typed("j<f32[2]>")}), pair_);
  EXPECT_TRUE(Refuses("Jinv", {pair_}, "tagged by J"));
  EXPECT_TRUE(Refuses("Grad", {pair_, Known("0")}, "a function"));
  EXPECT_TRUE(Refuses("Grad", {function_, Typed("i64")}, "constant position"));
}

// EnvGetItem joins the key's type with the default's, and gives rows for a sparse weight.
TEST_F(CoreRulesTest, EnvGetItem) {
  EXPECT_EQ(Infer("EnvGetItem", {env_, key_, Known("f32[2]{0}")}), pair_);
  EXPECT_EQ(Infer("EnvGetItem", {env_, key_, Typed("f32[3]")}), Typed("f32[?]"));
  EXPECT_EQ(Infer("EnvGetItem", {env_, Typed("key"), Known("i32[2]{0}")}), Typed("i32[2]"));
  const Value sparse = Infer("RefToEmbed", {RefTo(kSparse)});
  EXPECT_EQ(Infer("EnvGetItem", {env_, sparse, Typed("f32[9,4]")}).ToString(),
            "(i64[?], f32[?,4], (i64 = 9, i64 = 4))");
  EXPECT_TRUE(Refuses("EnvGetItem", {pair_, key_, pair_}, "an env"));
  EXPECT_TRUE(Refuses("EnvGetItem", {env_, Known("3"), pair_}, "a key"));
  EXPECT_TRUE(Refuses("EnvGetItem", {env_, key_, Typed("i32[2]")}, "the key is for f32[2]"));
  EXPECT_TRUE(Refuses("EnvGetItem", {env_, sparse, Typed("i32[9,4]")}, "the key is for"));
}

// EnvSetItem needs a known key and a value of its type; EnvAdd needs two envs.
TEST_F(CoreRulesTest, EnvSetItemAndEnvAdd) {
  EXPECT_EQ(Infer("EnvSetItem", {env_, key_, pair_}), env_);
  EXPECT_TRUE(Refuses("EnvSetItem", {pair_, key_, pair_}, "an env"));
  EXPECT_TRUE(Refuses("EnvSetItem", {env_, pair_, pair_}, "a key"));
  EXPECT_TRUE(Refuses("EnvSetItem", {env_, Typed("key"), pair_}, "known at compile time"));
  EXPECT_TRUE(Refuses("EnvSetItem", {env_, key_, Typed("f32")}, "the key is for f32[2]"));
  EXPECT_EQ(Infer("EnvAdd", {env_, env_}), env_);
  EXPECT_TRUE(Refuses("EnvAdd", {pair_, env_}, "a must be an env"));
  EXPECT_TRUE(Refuses("EnvAdd", {env_, pair_}, "b must be an env"));
}

// A key comes from a named value, a reference, or a number and a type.
TEST_F(CoreRulesTest, Keys) {
  EXPECT_EQ(Infer("RefToEmbed", {RefTo(kDense)}), lattice_.Key(kDense, pair_, false));
  EXPECT_TRUE(Refuses("RefToEmbed", {pair_}, "a reference"));
  EXPECT_TRUE(Refuses("Embed", {Known("1")}, "a named value"));
  EXPECT_EQ(Infer("MakeKey", {Known("2"), Known("\"f32[2]\""), Known("false")}).inner(), pair_);
  EXPECT_TRUE(Refuses("MakeKey", {Known("2"), Known("\"f33\""), Known("false")}, "a type"));
}

// MakeRefKey finds a weight by its name.
TEST_F(CoreRulesTest, MakeRefKey) {
  EXPECT_EQ(Infer("MakeRefKey", {Known("\"table\"")}), lattice_.RefKey(kSparse));
  EXPECT_TRUE(Refuses("MakeRefKey", {Known("4")}, "a constant string"));
  EXPECT_TRUE(Refuses("MakeRefKey", {Typed("str")}, "a constant string"));
  EXPECT_TRUE(Refuses("MakeRefKey", {Known("\"tabel\"")}, "no weight is named"));
}

// What MakeRef is given comes back from the three getters, with the origin's sparsity.
TEST_F(CoreRulesTest, MakeRefAndItsParts) {
  const Value key = lattice_.RefKey(kSparse);
  const Value half = Infer("MakeRef", {key, Typed("f16[9,4]"), RefTo(kSparse)});
  EXPECT_EQ(half.type().ToString(), "ref<f16[9,4]>");
  EXPECT_TRUE(half.is_sparse());
  EXPECT_EQ(Infer("GetRefKey", {half}), key);
  EXPECT_EQ(Infer("GetRefValue", {half}), Typed("f16[9,4]"));
  EXPECT_EQ(Infer("GetRefOrigin", {half}), Typed("f32[9,4]"));
  EXPECT_EQ(Infer("GetRefOrigin", {RefTo(kDense)}), pair_);
  EXPECT_TRUE(Refuses("MakeRef", {pair_, pair_, pair_}, "key must be a refkey"));
  EXPECT_TRUE(Refuses("MakeRef", {key, env_, pair_}, "value must be a tensor"));
  EXPECT_TRUE(Refuses("MakeRef", {key, pair_, env_}, "origin must be"));
  for (const char* getter : {"GetRefKey", "GetRefValue", "GetRefOrigin"}) {
    EXPECT_TRUE(Refuses(getter, {pair_}, "a reference"));
  }
}

// A write needs a weight, and a value whose dtype and shape fit it.
TEST_F(CoreRulesTest, Writes) {
  const Value key = lattice_.RefKey(kDense);
  EXPECT_EQ(Infer("StateSetItem", {key, pair_}), Typed("bool"));
  EXPECT_TRUE(Refuses("StateSetItem", {Known("1"), pair_}, "a refkey or a key"));
  EXPECT_TRUE(Refuses("StateSetItem", {key_, pair_}, "not a weight"));
  EXPECT_TRUE(Refuses("StateSetItem", {key, Typed("f64[2]")}, "never promoted"));
  EXPECT_TRUE(Refuses("StateSetItem", {key, env_}, "a tensor or a scalar"));
  EXPECT_EQ(Infer("AssignAdd", {RefTo(kDense), Known("1")}), pair_);
  EXPECT_TRUE(Refuses("Assign", {RefTo(kDense), Typed("f32[3]")}, "%w is f32[2]"));
  EXPECT_TRUE(Refuses("Assign", {pair_, pair_}, "a reference"));
  EXPECT_EQ(Infer("ScatterAdd", {RefTo(kSparse), Typed("i64[?]"), Typed("f32[?,4]")}),
            Typed("f32[9,4]"));
  EXPECT_TRUE(Refuses("ScatterAdd", {RefTo(kSparse), Typed("i64[2]"), Typed("f32[3,4]")}, "[2,4]"));
  EXPECT_TRUE(Refuses("ScatterAdd", {RefTo(kSparse), pair_, Typed("f32[2,4]")}, "integers"));
}

// BroadcastGradientArgs lists the axes of size 1, and stays open where sizes are unknown.
TEST_F(CoreRulesTest, BroadcastGradientArgs) {
  const std::string name = "BroadcastGradientArgs";
  EXPECT_EQ(Infer(name, {Known("(1, 3)"), Known("(1, 3)")}), Known("((), ())"));
  EXPECT_EQ(Infer(name, {Known("(4, 1, 6)"), Known("(5, 1)")}), Known("((1,), (0, 2))"));
  EXPECT_EQ(Infer(name, {Typed("(i64,)"), Typed("(i64,)")}), Typed("((i64, ...), (i64, ...))"));
  const Value named = lattice_.Sizes({{ir::Dim::Named("N")}});
  EXPECT_EQ(Infer(name, {named, named}), Known("((), ())"));
  EXPECT_TRUE(Refuses(name, {Known("(5, 3, 2)"), Known("(3,)")}, "do not broadcast"));
  EXPECT_TRUE(Refuses(name, {Known("\"a\""), Known("(3,)")}, "x_shape"));
}

// Choices and tuples check their conditions and indices.
TEST_F(CoreRulesTest, ChoicesAndTuples) {
  EXPECT_EQ(Infer("Switch", {Known("false"), env_, pair_}), pair_);
  EXPECT_TRUE(Refuses("Switch", {pair_, pair_, pair_}, "one element"));
  EXPECT_TRUE(Refuses("SwitchLayer", {Known("0"), Known("(1,)")}, "a tuple of functions"));
  EXPECT_EQ(Infer("TupleGetItem", {Known("(1, 2.5)"), Known("-1")}), Known("2.5"));
  EXPECT_TRUE(Refuses("TupleGetItem", {Known("(1, 2.5)"), Known("2")}, "out of range"));
  EXPECT_TRUE(Refuses("TupleGetItem", {Known("(1, 2.5)"), Typed("i64")}, "i64 and f64"));
  EXPECT_EQ(Infer("TupleSetItem", {Known("(1, 2)"), Typed("i64"), Known("2")}).ToString(),
            "(i64, i64 = 2)");
  EXPECT_TRUE(Refuses("HyperMap", {function_, Known("(1, 2)"), Known("(1,)")}, "nested alike"));
  EXPECT_TRUE(Refuses("DictGetItem", {lattice_.Dict({"a"}, {pair_}), Known("\"b\"")}, "has a"));
}

}  // namespace
}  // namespace hypha::ops
