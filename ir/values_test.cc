// Dtypes, types, tensors, literals, argument binding and diagnostics.

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/literal.h"
#include "ir/spelling.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

// Promotion follows the order of dtypes, and a scalar yields to a tensor of its kind.
TEST(DTypeTest, Promotes) {
  EXPECT_EQ(Promote(DType::kU8, DType::kI8), DType::kI16);
  EXPECT_EQ(Promote(DType::kU32, DType::kI8), DType::kI64);
  EXPECT_EQ(Promote(DType::kU64, DType::kI8), DType::kF64);
  EXPECT_EQ(Promote(DType::kBF16, DType::kF16), DType::kF32);
  EXPECT_EQ(Promote(DType::kI64, DType::kF16), DType::kF16);
  EXPECT_EQ(PromoteBesideTensor(DType::kF16, DType::kF64), DType::kF16);
  EXPECT_EQ(PromoteBesideTensor(DType::kI8, DType::kF64), DType::kF32);
  EXPECT_EQ(PromoteBesideTensor(DType::kBool, DType::kI8), DType::kI64);
}

// Promotion does not depend on the order or the grouping of the operands.
TEST(DTypeTest, PromotesInAnyOrder) {
  for (const DType a : kAllDTypes) {
    EXPECT_EQ(DTypeNamed(DTypeName(a)), a);
    for (const DType b : kAllDTypes) {
      EXPECT_EQ(Promote(a, b), Promote(b, a));
      for (const DType c : kAllDTypes) {
        // A u64 and a signed integer give f64, as in NumPy, though each gives way to any float.
        if (IsFloat(Promote(a, b)) != (IsFloat(a) || IsFloat(b)) ||
            IsFloat(Promote(b, c)) != (IsFloat(b) || IsFloat(c))) {
          continue;
        }
        EXPECT_EQ(Promote(Promote(a, b), c), Promote(a, Promote(b, c)));
      }
    }
  }
}

// Every finite f16 survives widening and printing, and a tie rounds to the even neighbour.
TEST(DTypeTest, ConvertsEveryHalf) {
  EXPECT_EQ(DoubleFromHalfBits(0x3c00), 1.0);
  EXPECT_EQ(DoubleFromHalfBits(0x8001), -std::ldexp(1.0, -24));
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double value = DoubleFromHalfBits(bits);
    ASSERT_EQ(HalfBitsFromDouble(value), bits);
    ASSERT_EQ(HalfBitsFromDouble(std::stod(SpellFloat(value, DType::kF16))), bits);
    ASSERT_EQ(HalfBitsFromDouble((value + DoubleFromHalfBits(bits + 1)) / 2), bits + (bits & 1));
  }
  EXPECT_EQ(HalfBitsFromDouble(65519), 0x7bff);
  EXPECT_EQ(HalfBitsFromDouble(65520), 0x7c00);
}

// A type that spells 2^100 leaves is compared and abbreviated without visiting them.
TEST(TypeTest, HandlesSharedItems) {
  const auto tower = [](DType dtype) {
    Type type = Type::Scalar(dtype);
    for (int i = 0; i < 100; ++i) type = Type::Tuple({type, type});
    return type;
  };
  EXPECT_TRUE(tower(DType::kF32) == tower(DType::kF32));
  EXPECT_FALSE(tower(DType::kF32) == tower(DType::kF64));
  EXPECT_LT(tower(DType::kF32).ToShortString().size(), 200);
}

// A deep type is abbreviated too, whatever it nests through.
TEST(TypeTest, AbbreviatesDeepTypes) {
  Type tagged;
  Type curried;
  for (int i = 0; i < 100; ++i) {
    tagged = Type::Tagged(tagged);
    curried = Type::Signature({}, curried);
  }
  EXPECT_EQ(tagged.ToShortString(), "j<j<j<j<j<j<j<j<j<...>>>>>>>>>");
  EXPECT_LT(curried.ToShortString().size(), 100);
}

// Integers wrap, floats saturate, and equality tells zeros apart but not nans.
TEST(LiteralTest, ConvertsAndCompares) {
  EXPECT_EQ(Literal::Int(200, DType::kI8).AsInt(), -56);
  EXPECT_EQ(Literal::Float(1e30, DType::kI32).AsInt(), INT32_MAX);
  EXPECT_EQ(Literal::Float(-1e30).AsInt(), INT64_MIN);
  EXPECT_EQ(Literal::Float(NAN, DType::kU8).AsInt(), 0);
  EXPECT_TRUE(Literal::Float(NAN) == Literal::Float(-NAN));
  EXPECT_FALSE(Literal::Float(0.0) == Literal::Float(-0.0));
}

// A splat is the same tensor as its expansion.
TEST(TensorTest, SplatEqualsItsExpansion) {
  const Tensor splat = Tensor::FromInts(DType::kF32, {3}, std::vector<int64_t>{7});
  const Tensor full = Tensor::FromDoubles(DType::kF32, {3}, std::vector<double>{7, 7, 7});
  EXPECT_TRUE(splat.is_splat());
  EXPECT_TRUE(splat == full);
  EXPECT_EQ(splat.Hash(), full.Hash());
  EXPECT_FALSE(splat == Tensor::FromDoubles(DType::kF32, {3}, std::vector<double>{7, 7, 8}));
  EXPECT_EQ(CheckedElementCount(std::vector<int64_t>{1LL << 40, 1LL << 40}), std::nullopt);
}

// Arguments bind by position, keyword and default, and the rest goes to `*` and `**`.
TEST(BindingTest, BindsAsPythonDoes) {
  const std::vector<Parameter> parameters = {"x",
                                             {"y", Literal()},
                                             Parameter::Rest("rest"),
                                             {"z", Literal()},
                                             {"named", std::nullopt, ParameterKind::kKeywords}};
  const auto binding = BindArguments("@f", parameters, 5, std::vector<std::string>{"other", "z"});
  ASSERT_TRUE(binding.ok());
  EXPECT_EQ(binding->sources, (std::vector<int>{0, 1, Binding::kRest, 4, Binding::kKeywords}));
  EXPECT_EQ(binding->rest, std::vector<int>{2});
  EXPECT_EQ(binding->keywords, std::vector<int>{3});
}

// Each way to get a call wrong has its own message.
TEST(BindingTest, ExplainsMistakes) {
  const auto message = [](int count, const std::vector<std::string>& keywords) {
    const std::vector<Parameter> parameters = {"x", {"axis", Literal()}};
    return std::string(BindArguments("F", parameters, count, keywords).status().message());
  };
  EXPECT_EQ(message(3, {}), "F takes 1 to 2 arguments but was given 3");
  EXPECT_EQ(message(1, {"axis"}), "F was given no value for x");
  EXPECT_EQ(message(2, {"x"}), "F was given two values for x");
  EXPECT_EQ(message(2, {"axes"}), "F has no parameter named axes; did you mean axis?");
}

// Columns count characters, and the caret lines up under tabs and wide scripts.
TEST(DiagnosticTest, PointsAtTheCharacter) {
  const Source source = {.path = "a.anf", .text = "\xEF\xBB\xBF# é\r\n\t%权 = x\r\n"};
  const Location location = {static_cast<uint32_t>(source.text.find('x'))};
  EXPECT_EQ(ErrorAt(source, location, "bad", "mend it").message(),
            "a.anf:2:7: error: bad\n  \t%权 = x\n  \t      ^\nhint: mend it");
}

// A status gives back the diagnostics that it was made of.
TEST(DiagnosticTest, TravelsInAStatus) {
  const Diagnostic sent = {
      .place = {.file = "m", .node = "1:2"},
      .message = "7:odd",
      .notes = {{.place = {.file = "n", .line = 3, .column = 4}, .message = "here"}},
      .hint = "h",
      .severity = Diagnostic::Severity::kWarning};
  const std::vector<Diagnostic> received = DiagnosticsOf(ErrorStatus(std::vector{sent, sent}));
  ASSERT_EQ(received.size(), 2);
  EXPECT_EQ(received[1].ToString(), "m: 1:2: warning: 7:odd\nn:3:4: note: here\nhint: h\n");
}

}  // namespace
}  // namespace hypha::ir
