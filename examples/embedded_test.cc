// Runs models that the build has checked and put in this binary, so that no file is needed.

#include <vector>

#include "examples/dense_gradient_model.h"
#include "examples/dense_model.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"

namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;

TEST(Embedded, RunsWithoutFiles) {
  const std::vector<float> row = {0, 0, 0};
  const hypha::Literal x = hypha::Borrow<float>(row, {1, 3}).value();
  const hypha::Literal scores = hypha::Compile(models::Dense().value())->Run({x}).value();
  const hypha::Literal seed = hypha::ParseLiteral("f32[1,2]{1, 0}").value();
  const hypha::Literal all =
      hypha::Compile(models::DenseGradient().value())->Run({x, seed}).value();
  // The scores are the softmax of the bias: p = 1 / (1 + exp(-1)), and 1 - p.
  const auto are_right = ElementsAre(FloatNear(0.731059, 1e-6), FloatNear(0.268941, 1e-6));
  EXPECT_THAT(hypha::Elements<float>(scores).value(), are_right);
  EXPECT_THAT(hypha::Elements<float>(all.items()[0]).value(), are_right);
  // The gradient of the first score by the bias is p (1 - p), and its negative.
  EXPECT_THAT(hypha::Elements<float>(all.items()[2]).value(),
              ElementsAre(FloatNear(0.196612, 1e-6), FloatNear(-0.196612, 1e-6)));
}

}  // namespace
