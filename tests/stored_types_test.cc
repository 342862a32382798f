// Proves that inference from a saved model's input types alone reproduces each tensor type that
// MindSpore stored in it. It checks the .mindir files in the folders that it is given.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "hypha.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::tests {
namespace {

using ir::TypeKind;

// Hypha may know a size or a rank that MindSpore did not.
bool Reproduces(const ir::Type& inferred, const ir::Type& stored) {
  if (stored.kind() == TypeKind::kTuple) {
    return inferred.kind() == TypeKind::kTuple &&
           std::ranges::equal(inferred.items(), stored.items(), Reproduces);
  }
  if (stored.kind() != TypeKind::kTensor) return true;
  // Before MindSpore 2.0, a scalar was stored as a tensor of shape [1].
  if (inferred.kind() == TypeKind::kScalar) return stored.shape() == ir::Shape({ir::Dim(1)});
  if (inferred.kind() != TypeKind::kTensor && inferred.kind() != TypeKind::kRef) return false;
  const auto agrees = [](const ir::Dim& a, const ir::Dim& b) { return a == b || b.is_unknown(); };
  return inferred.dtype() == stored.dtype() &&
         (!stored.shape().has_rank() ||
          (inferred.shape().has_rank() &&
           std::ranges::equal(inferred.shape().dims(), stored.shape().dims(), agrees)));
}

class StoredTypesTest : public testing::Test {
 public:
  explicit StoredTypesTest(std::string path) : path_(std::move(path)) {}

  void TestBody() override {
    const absl::StatusOr<Module> saved = LoadModule(path_);
    if (absl::StrContains(saved.status().message(), "is encrypted")) GTEST_SKIP();
    ASSERT_TRUE(saved.ok()) << saved.status().message();
    const absl::StatusOr<Analysis> analysis = Analyze(*saved);
    ASSERT_TRUE(analysis.ok()) << analysis.status().message();
    int compared = 0;
    for (ir::NodeId id = 0; id < std::ssize(saved->nodes); ++id) {
      const ir::Node& node = saved->nodes[id];
      if (node.annotation.role != ir::TypeRole::kHint) continue;
      for (const ir::Type& inferred : analysis->TypesOf(id)) {
        ++compared;
        EXPECT_TRUE(Reproduces(inferred, node.annotation.type))
            << saved->source->Resolve(node.location).node << " is stored as "
            << node.annotation.type.ToString() << " but inferred as " << inferred.ToString();
      }
    }
    EXPECT_GT(compared, 0);
  }

 private:
  std::string path_;
};

}  // namespace
}  // namespace hypha::tests

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  std::set<std::filesystem::path> paths;
  for (int i = 1; i < argc; ++i) {
    for (const auto& entry : std::filesystem::directory_iterator(argv[i])) {
      if (entry.path().extension() == ".mindir") paths.insert(entry.path());
    }
  }
  for (const std::filesystem::path& path : paths) {
    testing::RegisterTest("StoredTypes", path.stem().c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [path] { return new hypha::tests::StoredTypesTest(path); });
  }
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::cout << tests.successful_test_count() << " passed, " << tests.failed_test_count()
            << " failed\n";
  return paths.empty() ? 1 : status;
}
