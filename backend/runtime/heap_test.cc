#include "backend/runtime/heap.h"

#include <cstdint>

#include "gtest/gtest.h"
#include "ir/dtype.h"

namespace hypha::backend {
namespace {

constexpr int64_t kLarge = int64_t{200} << 20;
constexpr int64_t kSmall = 1000;

class HeapTest : public testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "Under AddressSanitizer the heap keeps no free block.";
#endif
  }

  // Each run makes one tensor, and drops it.
  void Run(int count, int64_t bytes) {
    for (int i = 0; i < count; ++i) {
      heap_.Reset(INT64_MAX);
      ASSERT_TRUE(heap_.Tensor(ir::DType::kU8, {&bytes, 1}).ok());
    }
  }

  Heap heap_;
};

// What one large run took does not stay for ever.
TEST_F(HeapTest, GivesMemoryBackAfterSmallRuns) {
  Run(1, kLarge);
  Run(20, kSmall);
  EXPECT_LT(heap_.pooled(), 2 * kSmall);
}

// Large runs find their memory ready, even with a few small ones between them.
TEST_F(HeapTest, KeepsMemoryForRepeatedLargeRuns) {
  for (int round = 0; round < 50; ++round) {
    Run(1, kLarge);
    for (int i = 0; i < 10; ++i) {
      Run(1, kSmall);
      ASSERT_GE(heap_.pooled(), kLarge);
    }
  }
}

}  // namespace
}  // namespace hypha::backend
