#include "pipeline/passes/testing.h"

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "ops/definition/registry.h"
#include "pipeline/passes/dead_code.h"
#include "pipeline/passes/inline.h"
#include "pipeline/passes/lowered_registry.h"
#include "pipeline/ssa/text/parser.h"
#include "pipeline/ssa/text/printer.h"
#include "pipeline/ssa/verifier.h"

namespace hypha::pipeline {

void CleanUp(ssa::Module& module) {
  RemoveDeadCode(module);
  InlineAndFold(module);
  RemoveDeadCode(module);
}

void ExpectRewrite(Pass pass, std::string_view before, std::string_view after) {
  const ops::Registry registry = WithLoweredPrimitives(ops::StandardRegistry());
  const auto module = ssa::Parse(std::string(before), "before.ssa", registry);
  ASSERT_TRUE(module.ok()) << module.status().message();
  pass(**module);
  const std::string printed = ssa::Print(**module);
  EXPECT_EQ(ssa::Verify(**module).message(), "") << printed;
  const auto expected = ssa::Parse(std::string(after), "after.ssa", registry);
  ASSERT_TRUE(expected.ok()) << expected.status().message() << printed;
  EXPECT_EQ(printed, ssa::Print(**expected));
}

}  // namespace hypha::pipeline
