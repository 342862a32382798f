// Proves that each rule for one of MindSpore's operators is checked against MindSpore: some model
// under tests/cases/mindspore calls the operator, and a file test holds the results of that model.

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/mindir/reader.h"
#include "ir/module.h"
#include "ops/composite/library.h"

namespace hypha::tests {
namespace {

TEST(MindIrRulesTest, EveryRuleHasACase) {
  ops::CompositeLibrary library;
  std::set<std::string, std::less<>> used;
  const auto find_rule = [&](std::string_view op) -> ir::mindir::Rule {
    used.emplace(op);
    const std::string name = absl::StrCat("mindspore.", op);
    const ops::Composite* rule = library.FindOperator(name);
    return {name, rule != nullptr ? &rule->graph().signature : nullptr, /*takes_keywords=*/true};
  };
  for (const auto& entry : std::filesystem::directory_iterator("tests/cases/mindspore")) {
    std::filesystem::path model = entry.path();
    if (model.extension() != ".case" || !exists(model.replace_extension(".mindir"))) continue;
    const absl::StatusOr<ir::Module> module = ir::mindir::ReadModel(model, find_rule);
    EXPECT_TRUE(module.ok()) << module.status().message();
  }
  ASSERT_FALSE(library.Names("mindspore").empty());
  for (const std::string_view name : library.Names("mindspore")) {
    EXPECT_TRUE(ops::IsHelperName(name) || used.contains(name))
        << "add a call of " << name << " to tools/mindspore/calls.py";
  }
}

}  // namespace
}  // namespace hypha::tests
