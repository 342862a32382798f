#include "ir/checkpoint/checkpoint.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/checkpoint/checkpoint.pb.h"
#include "ir/literal.h"

namespace hypha::ir {
namespace {

using ::testing::HasSubstr;
using namespace std::string_view_literals;

// What save_checkpoint of MindSpore 2.10 writes for a matrix, a number and a string, with
// crc_check.
constexpr std::string_view kSaved =
    "\n'\n\4fc.w\22\37\10\2\10\2\22\7Float32\32\20\0\0\200?\0\0\0@\0\0@@\0\0\200@"
    "\n\25\n\4step\22\r\22\5Int32\32\4\7\0\0\0"
    "\n\31\n\4note\22\21\10\0\22\3str\32\10h\0\0\0i\0\0\0"
    "crc_num\0\0\0\0\0\0\206\367X\245"sv;

std::string Read(std::string_view contents, const std::string& name) {
  const auto tensors = ParseCheckpoint(contents, "m.ckpt");
  if (!tensors.ok()) return std::string(tensors.status().message());
  const auto& tensor = tensors->at(name);
  return tensor.ok() ? Literal::OfTensor(*tensor).ToString()
                     : std::string(tensor.status().message());
}

std::string Entry(const std::string& name, const std::vector<int64_t>& sizes,
                  const std::string& type, const std::string& data) {
  checkpoint::File file;
  checkpoint::Entry& entry = *file.add_entries();
  entry.set_name(name);
  entry.mutable_array()->mutable_sizes()->Add(sizes.begin(), sizes.end());
  entry.mutable_array()->set_element_type(type);
  entry.mutable_array()->set_data(data);
  return file.SerializeAsString();
}

// An entry that is no tensor does not keep the others from being read.
TEST(CheckpointTest, ReadsWhatMindSporeWrote) {
  EXPECT_EQ(Read(kSaved, "fc.w"), "f32[2,2]{1, 2, 3, 4}");
  EXPECT_EQ(Read(kSaved, "step"), "i32[]{7}");
  EXPECT_THAT(Read(kSaved, "note"), HasSubstr("element type \"str\""));
}

// A large tensor comes in pieces, and a number of an older version has the shape [0].
TEST(CheckpointTest, ReadsEachLayout) {
  EXPECT_EQ(Read(Entry("w", {3}, "UInt8", "\1\2") + Entry("w", {3}, "UInt8", "\3"), "w"),
            "u8[3]{1, 2, 3}");
  EXPECT_EQ(Read(Entry("w", {0}, "Int8", "\5"), "w"), "i8[]{5}");
  EXPECT_EQ(Read(Entry("w", {0}, "Int8", ""), "w"), "i8[0]{}");
  EXPECT_EQ(Read(Entry("w", {}, "Bool", "\2"), "w"), "bool[]{true}");
}

// A damaged file never gives a tensor.
TEST(CheckpointTest, RefusesDamage) {
  std::string flipped(kSaved);
  flipped[30] ^= 1;
  EXPECT_THAT(Read(flipped, "fc.w"), HasSubstr("checksum"));
  for (size_t length = 1; length < kSaved.find("\n\25"); ++length) {
    EXPECT_THAT(Read(kSaved.substr(0, length), "fc.w"), HasSubstr("cut short"));
  }
  for (const int64_t size : {int64_t{3}, int64_t{-1}, INT64_MAX}) {
    EXPECT_THAT(Read(Entry("w", {size}, "UInt8", "\1"), "w"), HasSubstr("do not match its shape"));
  }
  const std::string w = Entry("w", {1}, "UInt8", "\1");
  EXPECT_THAT(Read(w + Entry("b", {1}, "UInt8", "\1") + w, "w"), HasSubstr("two entries"));
}

}  // namespace
}  // namespace hypha::ir
