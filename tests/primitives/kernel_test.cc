// Proves what kernels compute: on written cases, on every dtype, on empty tensors, and at sizes
// that reach their blocked and threaded paths.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/text/parser.h"
#include "tests/primitives/sample.h"
#include "tests/primitives/trial.h"

namespace hypha::tests {
namespace {

using ir::DType;
using ir::Literal;
using Sizes = std::vector<int64_t>;

// `exact` in the dtypes of `model`, with integers truncated and then wrapped.
Literal InDTypesOf(const Literal& model, const Literal& exact) {
  if (model.kind() == ir::LiteralKind::kTuple && exact.kind() == ir::LiteralKind::kTuple) {
    std::vector<Literal> items;
    for (size_t i = 0; i < exact.items().size(); ++i) {
      items.push_back(InDTypesOf(model.items().at(i), exact.items()[i]));
    }
    return Literal::Tuple(items);
  }
  const DType dtype = model.dtype();
  if (dtype == DType::kU64 && exact.kind() == ir::LiteralKind::kTensor) {
    // A double cannot hold what a negative number wraps to.
    const std::vector<double> numbers = Numbers(exact);
    const std::vector<int64_t> whole(numbers.begin(), numbers.end());
    return Literal::OfTensor(ir::Tensor::FromInts(dtype, exact.type().shape().Sizes(), whole));
  }
  const auto convert = [&](double x, DType) {
    return ir::IsFloat(dtype) ? x : Literal::Int(static_cast<int64_t>(x), dtype).AsDouble();
  };
  return MapNumbers(exact, convert, dtype);
}

// The comparison that the other tests rely on tells a tiny number from zero.
TEST(KernelTest, ClosenessIsRelative) {
  EXPECT_FALSE(AreClose(Literal::Float(1e-30), Literal::Float(0)));
  EXPECT_FALSE(AreClose(Literal::Float(1e-30), Literal::Float(2e-30)));
  EXPECT_TRUE(AreClose(Literal::Float(1e-30), Literal::Float(1.000000000001e-30)));
}

// Each written call gives its written result, however much of it is known at compile time.
TEST(KernelTest, GivesTheWrittenResults) {
  std::mt19937 random(1);
  for (const Sample& sample : ReadSamples("results.txt")) {
    const Literal expected = ir::ParseLiteral(sample.remarks).value();
    const std::vector<Literal> values = GenerateValues(sample, random);
    for (const std::vector<Knowledge>& knowledge : sample.EveryKnowledge()) {
      EXPECT_TRUE(Gives(sample.Inputs(values, knowledge), sample.expression, expected));
    }
  }
}

// Each misuse is refused with its cause. What analysis cannot see is refused when it runs.
TEST(KernelTest, RefusesTheWrittenMisuses) {
  std::mt19937 random(2);
  for (const Sample& sample : ReadSamples("misuses.txt")) {
    SCOPED_TRACE(sample.line);
    const std::vector<Literal> values = GenerateValues(sample, random);
    const std::vector<Input> known = sample.Inputs(values, sample.Knowing(Knowledge::kSizes));
    const std::string message(Evaluate(known, sample.expression).status().message());
    EXPECT_NE(message.find(sample.remarks), std::string::npos) << message;
    for (const std::vector<Knowledge>& knowledge : sample.EveryKnowledge()) {
      const std::vector<Input> inputs = sample.Inputs(values, knowledge);
      const absl::Status status = Evaluate(inputs, sample.expression).status();
      EXPECT_TRUE(!status.ok() && !absl::IsInternal(status))
          << ProgramText(inputs, sample.expression) << "\n"
          << status;
    }
  }
}

// On small whole numbers, every dtype gives what f64 does. One that is not taken is refused.
TEST(KernelTest, AgreesAcrossDTypes) {
  std::mt19937 random(3);
  for (const Sample& sample : ReadSamples("samples.txt")) {
    if (sample.Has("f64 only")) continue;
    const std::vector<Literal> floats = GenerateValues(sample, random);
    const auto evaluate = [&](const std::vector<Literal>& values) {
      return Evaluate(sample.Inputs(values, sample.Knowing(Knowledge::kSizes)), sample.expression);
    };
    for (const DType dtype : ir::kAllDTypes) {
      SCOPED_TRACE(absl::StrCat(sample.line, " on ", ir::DTypeName(dtype)));
      const std::vector<Literal> values = AsWholeNumbers(sample, floats, dtype);
      const absl::StatusOr<Literal> result = evaluate(values);
      EXPECT_EQ(result.ok(), sample.Takes(dtype)) << result.status();
      if (!result.ok()) continue;
      std::vector<Literal> widened = values;
      for (size_t i = 0; i < values.size(); ++i) {
        if (sample.slots[i].given) continue;
        widened[i] = MapNumbers(values[i], [](double x, DType) { return x; }, DType::kF64);
      }
      const Literal expected = InDTypesOf(*result, evaluate(widened).value());
      EXPECT_TRUE(AreClose(*result, expected, /*scale=*/1))
          << result->ToString() << " against " << expected.ToString();
    }
  }
}

// A call that its rule accepts at an empty size runs, unless an index is then out of range.
TEST(KernelTest, RunsOnEmptyTensors) {
  std::mt19937 random(4);
  int runs = 0;
  for (const Sample& sample : ReadSamples("samples.txt")) {
    for (const auto& [name, usual_size] : UsualSizes()) {
      if (!sample.Uses(name)) continue;
      ir::SizeBindings sizes = UsualSizes();
      sizes[name] = 0;
      const std::vector<Input> inputs =
          sample.Inputs(GenerateValues(sample, random, sizes), sample.Knowing(Knowledge::kSizes));
      if (!Analyze(inputs, "return " + sample.expression).ok()) continue;
      const absl::Status status = Evaluate(inputs, sample.expression).status();
      EXPECT_TRUE(status.ok() || sample.Has("indexes")) << sample.line << "\n" << status;
      ++runs;
    }
  }
  EXPECT_GT(runs, 100);
}

// Up to four axes, one of them long enough for several tiles, bands and blocks.
Sizes RandomSizes(std::mt19937& random) {
  Sizes sizes(1 + random() % 4);
  for (int64_t& size : sizes)
    size = 1 + static_cast<int64_t>(random() % (sizes.size() > 2 ? 5 : 70));
  sizes[random() % sizes.size()] = 1 + static_cast<int64_t>(random() % 1200);
  return sizes;
}

Input RandomInput(DType dtype, const Sizes& sizes, std::mt19937& random) {
  std::vector<int64_t> elements(ir::CheckedElementCount(sizes).value());
  for (int64_t& element : elements) element = static_cast<int64_t>(random() % 100);
  const Literal value = Literal::OfTensor(ir::Tensor::FromInts(dtype, sizes, elements));
  return {"%x", value, value.type()};
}

// Where an element goes in a tensor that has only these axes of its own, in this order.
int64_t PositionAmong(const Sizes& axes, const Sizes& sizes, int64_t position) {
  int64_t place[4] = {};
  for (size_t axis = sizes.size(); axis-- > 0; position /= sizes[axis]) {
    place[axis] = position % sizes[axis];
  }
  int64_t moved = 0;
  for (const int64_t axis : axes) moved = moved * sizes[axis] + place[axis];
  return moved;
}

std::vector<double> NumbersOf(const Input& input, const std::string& expression) {
  return Numbers(Evaluate({input}, expression).value());
}

// Transpose puts each element where its indices say, at every width.
TEST(KernelTest, TransposesLargeTensors) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 40; ++trial) {
    const Sizes sizes = RandomSizes(random);
    const Input x = RandomInput(ir::kAllDTypes[trial % std::size(ir::kAllDTypes)], sizes, random);
    Sizes axes(sizes.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random);
    const std::vector<double> elements = Numbers(x.value);
    std::vector<double> expected(elements.size());
    for (size_t i = 0; i < elements.size(); ++i)
      expected[PositionAmong(axes, sizes, i)] = elements[i];
    const std::string call = absl::StrCat("Transpose(%x, ", Literal::Ints(axes).ToString(), ")");
    EXPECT_TRUE(NumbersOf(x, call) == expected) << call << " of " << x.type.ToString();
  }
}

// Reductions along any set of axes agree with one loop over the elements.
TEST(KernelTest, ReducesLargeTensors) {
  std::mt19937 random(6);
  for (int trial = 0; trial < 40; ++trial) {
    const Sizes sizes = RandomSizes(random);
    const Input x = RandomInput(trial % 2 == 0 ? DType::kF32 : DType::kI32, sizes, random);
    Sizes kept;
    Sizes reduced;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      const bool must_reduce = reduced.empty() && axis + 1 == std::ssize(sizes);
      (must_reduce || random() % 2 == 0 ? reduced : kept).push_back(axis);
    }
    const std::vector<double> elements = Numbers(x.value);
    std::vector<double> sums(PositionAmong(kept, sizes, std::ssize(elements) - 1) + 1);
    std::vector<double> largest(sums.size(), -1);
    std::vector<double> places(sums.size());
    for (size_t i = 0; i < elements.size(); ++i) {
      const int64_t result = PositionAmong(kept, sizes, i);
      sums[result] += elements[i];
      if (elements[i] <= largest[result]) continue;
      largest[result] = elements[i];
      places[result] = static_cast<double>(PositionAmong(reduced, sizes, i));
    }
    const std::string axes = Literal::Ints(reduced).ToString();
    SCOPED_TRACE(absl::StrCat(x.type.ToString(), " along ", axes));
    EXPECT_TRUE(NumbersOf(x, absl::StrCat("ReduceSum(%x, ", axes, ")")) == sums);
    EXPECT_TRUE(NumbersOf(x, absl::StrCat("ReduceMax(%x, ", axes, ")")) == largest);
    if (reduced.size() == 1) {
      EXPECT_TRUE(NumbersOf(x, absl::StrCat("Argmax(%x, ", reduced[0], ")")) == places);
    }
  }
}

// Each way of sorting, by the length of the line and by how much of it is wanted, is stable.
TEST(KernelTest, SortsLongLines) {
  std::mt19937 random(7);
  for (const int64_t length : {300, 70'000}) {
    const Input x = RandomInput(DType::kF32, {length}, random);
    const std::vector<double> elements = Numbers(x.value);
    std::vector<double> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](size_t a, size_t b) { return elements[a] > elements[b]; });
    for (const int64_t k : {length, length - 1, length / 3, int64_t{5}}) {
      order.resize(k);
      EXPECT_TRUE(NumbersOf(x, absl::StrCat("TupleGetItem(TopK(%x, ", k, "), 1)")) == order) << k;
    }
  }
}

// At sizes that take several batches, bands and threads, each primitive undoes another.
TEST(KernelTest, IndexesAndScansLargeTensors) {
  std::mt19937 random(8);
  for (int trial = 0; trial < 12; ++trial) {
    const Sizes sizes = trial == 0 ? Sizes{90, 2, 600} : RandomSizes(random);
    const Input x = RandomInput(DType::kF32, sizes, random);
    const std::string axis = absl::StrCat(random() % sizes.size());
    const auto numbers = [&](std::string_view call) {
      return NumbersOf(x, absl::Substitute(call, axis));
    };
    SCOPED_TRACE(absl::StrCat(x.type.ToString(), " along ", axis));
    EXPECT_TRUE(numbers("GatherElements(%x, Argsort(%x, $0), $0)") == numbers("Sort(%x, $0)"));
    EXPECT_TRUE(numbers("ScatterElements(Neg(%x), Argsort(%x, $0), Sort(%x, $0), $0)") ==
                Numbers(x.value));
    EXPECT_TRUE(numbers("GatherNd(%x, NonZero(Add(%x, 1)))") == Numbers(x.value));
    EXPECT_TRUE(numbers("Sub(CumSum(%x, $0), CumSum(%x, $0, true))") == Numbers(x.value));
    EXPECT_TRUE(numbers("ReduceMax(CumSum(%x, $0, reverse=true), $0)") ==
                numbers("ReduceSum(%x, $0)"));
    EXPECT_TRUE(numbers("Argmin(%x, $0)") == numbers("Argmax(Neg(%x), $0)"));
  }
}

// Runs a body that has no inputs, and gives the numbers of its result.
std::vector<double> NumbersOfBody(std::string_view body) {
  return Numbers(Trial::Compile({}, body).value().Run({}).value());
}

// Factors and solutions of matrices that span several panels multiply back to their operands.
TEST(KernelTest, FactorsLargeMatrices) {
  const std::vector<double> errors = NumbersOfBody(R"(
    graph @error(%x, %y) { return ReduceMax(Abs(Sub(%x, %y))) }
    %a = RandomNormal(1, (3, 101, 101), f64)
    %b = RandomNormal(2, (101, 7), f64)
    %gram = BatchMatMul(%a, %a, false, true)
    %l = Cholesky(%gram)
    %diagonal = GatherElements(%l, BroadcastTo(ExpandDims(Range(0, 101), 1), (3, 101, 1)), 2)
    return (@error(BatchMatMul(%a, Solve(%a, %b)), %b),
            @error(BatchMatMul(%a, Solve(%a, %b, true), true), %b),
            @error(BatchMatMul(%a, BatchMatMul(Inverse(%a), %b)), %b),
            @error(BatchMatMul(%l, %l, false, true), %gram),
            @error(BatchMatMul(%l, TriangularSolve(%l, %b)), %b),
            @error(BatchMatMul(%l, TriangularSolve(%l, %b, transpose=true), true), %b),
            @error(TupleGetItem(LogDet(%a), 1), ReduceSum(Log(%diagonal), (1, 2)))))");
  ASSERT_EQ(errors.size(), 7);
  for (const double error : errors) EXPECT_LT(error, 1e-8);
}

// In three dimensions and over several tiles, Conv is a product with the unfolded windows, and its
// gradients are those of that product.
TEST(KernelTest, ConvolvesLargeVolumes) {
  const std::vector<double> errors = NumbersOfBody(R"(
    graph @error(%x, %y) { return ReduceMax(Abs(Sub(%x, %y))) }
    graph @direct(%x, %k) { return Sin(Conv(%x, %k, (2, 1, 1), (1, 2, 0, 1, 3, 0), (1, 2, 1))) }
    graph @unfolded(%x, %k) {
      %windows = ExpandDims(Unfold(%x, (3, 2, 4), (2, 1, 1), (1, 2, 0, 1, 3, 0), (1, 2, 1)), 1)
      return Sin(ReduceSum(Mul(%windows, Reshape(%k, (3, 13, 1, 1, 1, 24))), (2, 6)))
    }
    %x = RandomNormal(1, (2, 13, 9, 8, 21), f64)
    %k = RandomNormal(2, (3, 13, 3, 2, 4), f64)
    return (@error(@direct(%x, %k), @unfolded(%x, %k)),
            @error(Grad(@direct)(%x, %k), Grad(@unfolded)(%x, %k)),
            @error(Grad(@direct, 1)(%x, %k), Grad(@unfolded, 1)(%x, %k))))");
  ASSERT_EQ(errors.size(), 3);
  for (const double error : errors) EXPECT_LT(error, 1e-9);
}

// Random numbers have the moments of their distributions, and those of different keys or
// distributions are uncorrelated. A short draw, on one thread, begins a long one on several.
TEST(KernelTest, RandomNumbersHaveTheirMoments) {
  const std::vector<double> found = NumbersOfBody(R"(
    %u = RandomUniform(5, 400001)
    %z = RandomNormal(5, 400001)
    return (ReduceMean(%u), ReduceMean(Square(%u)), ReduceMean(%z), ReduceMean(Square(%z)),
            Div(ReduceMean(Square(Square(%z))), 10), ReduceMean(Mul(%u, Square(%z))),
            ReduceMean(Mul(%z, RandomNormal(RandomKey(5, 0), 400001))),
            ReduceMean(Mul(Slice(%z, 0, 400000), Slice(%z, 1, 400000))),
            Less(ReduceMax(RandomUniform(5, 400001, f16)), 1),
            ReduceMin(Equal(Slice(%z, 0, 99), RandomNormal(5, 99)))))");
  const std::vector<double> expected = {0.5, 1.0 / 3, 0, 1, 0.3, 0.5, 0, 0, 1, 1};
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 0.008) << i;
}

// Print writes once for each time that it is reached, in order, though its result is unused. A
// trial runs on both backends.
TEST(KernelTest, PrintsInOrder) {
  testing::internal::CaptureStderr();
  NumbersOfBody(R"(
    graph @noisy(%x) {
      Print("at", %x, (%w, f32))
      return Square(%x)
    }
    return (Grad(@noisy)(1.5), @noisy(2.5)))");
  const std::string once =
      "at 1.5 (f64[2,3]{1, 2, 3, 4, 5, 6}, f32)\nat 2.5 (f64[2,3]{1, 2, 3, 4, 5, 6}, f32)\n";
  EXPECT_EQ(testing::internal::GetCapturedStderr(), once + once);
}

}  // namespace
}  // namespace hypha::tests
