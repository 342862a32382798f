#include "gtest/gtest.h"
#include "hypha.h"

namespace hypha {
namespace {

// The longer the example trains, the lower its loss, until it classifies points it has not seen.
TEST(Classifier, LossFalls) {
  const Program program = Compile(LoadModule("examples/classifier.anf").value()).value();
  const auto train = [&](int steps, int item) {
    return program.Run({Literal::Int(steps)})->items()[item].tensor().DoubleAt(0);
  };
  constexpr int kFirstLoss = 0;
  constexpr int kLastLoss = 1;
  constexpr int kAccuracy = 2;
  EXPECT_FLOAT_EQ(train(0, kLastLoss), train(0, kFirstLoss));
  EXPECT_LT(train(50, kLastLoss), train(0, kLastLoss));
  EXPECT_LT(train(500, kLastLoss), train(50, kLastLoss) / 2);
  EXPECT_LT(train(0, kAccuracy), 0.7);
  EXPECT_GT(train(500, kAccuracy), 0.9);
}

}  // namespace
}  // namespace hypha
