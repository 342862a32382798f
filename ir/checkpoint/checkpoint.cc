#include "ir/checkpoint/checkpoint.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/checkpoint/checkpoint.pb.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/spelling.h"

namespace hypha::ir {

namespace {

// The checksum of zlib and of Python's binascii.
uint32_t Crc32(std::string_view bytes) {
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
    table[byte] = crc;
  }
  uint32_t crc = UINT32_MAX;
  for (const unsigned char byte : bytes) crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8);
  return ~crc;
}

// A file may end in a marker and a big-endian checksum. This removes them, and tells whether what
// is left is intact.
bool StripChecksum(std::string_view& contents) {
  constexpr std::string_view kMarker = "crc_num";
  constexpr size_t kTrailerBytes = kMarker.size() + 10;
  if (contents.size() < kTrailerBytes) return true;
  const std::string_view trailer = contents.substr(contents.size() - kTrailerBytes);
  if (!trailer.starts_with(kMarker)) return true;
  contents.remove_suffix(kTrailerBytes);
  uint32_t stored = 0;
  for (const unsigned char byte : trailer.substr(kMarker.size())) stored = (stored << 8) | byte;
  return stored == Crc32(contents);
}

// MindSpore's names are ours with a word in place of the letter: Float32 is f32.
std::optional<DType> DTypeCalled(std::string_view name) {
  return DTypeNamed(absl::StrReplaceAll(
      name, {{"Bool", "bool"}, {"BFloat", "bf"}, {"Float", "f"}, {"UInt", "u"}, {"Int", "i"}}));
}

absl::StatusOr<Tensor> ToTensor(checkpoint::Entry& entry, const std::string& path) {
  const auto refuse = [&](const auto&... parts) {
    return ErrorAt({.path = path}, {}, absl::StrCat(QuoteString(entry.name()), " ", parts...));
  };
  if (!entry.has_array()) return refuse("is not a tensor");
  const checkpoint::Array& array = entry.array();
  const std::optional<DType> dtype = DTypeCalled(array.element_type());
  if (!dtype) {
    return refuse("has the element type ", QuoteString(array.element_type()),
                  ", which is unsupported");
  }
  std::vector<int64_t> sizes(array.sizes().begin(), array.sizes().end());
  std::string data = std::move(*entry.mutable_array()->mutable_data());
  // Older versions give a single number the shape [0].
  if (sizes == std::vector<int64_t>{0} && !data.empty()) sizes.clear();
  const std::optional<int64_t> count = CheckedElementCount(sizes);
  if (!count || sizes.size() > kMaxRank || *count * ByteSize(*dtype) != std::ssize(data)) {
    return refuse("has ", data.size(), " bytes, which do not match its shape");
  }
  if (dtype == DType::kBool) std::ranges::replace_if(data, [](char c) { return c != 0; }, 1);
  return Tensor(*dtype, std::move(sizes), std::move(data));
}

}  // namespace

absl::StatusOr<NamedTensors> ParseCheckpoint(std::string_view contents, const std::string& path) {
  if (!StripChecksum(contents)) {
    return ErrorAt({.path = path}, {}, "this checkpoint is damaged: its checksum is wrong");
  }
  checkpoint::File file;
  // The parser that also checks for required fields would log what is missing.
  if (!file.ParsePartialFromString(contents) || !file.IsInitialized()) {
    return ErrorAt({.path = path}, {},
                   "this is not a MindSpore checkpoint, or it is cut short or encrypted");
  }
  NamedTensors tensors;
  for (int next = 0; next < file.entries_size();) {
    checkpoint::Entry& entry = *file.mutable_entries(next++);
    for (; next < file.entries_size() && file.entries(next).name() == entry.name(); ++next) {
      if (entry.has_array())
        entry.mutable_array()->mutable_data()->append(file.entries(next).array().data());
    }
    if (!tensors.emplace(entry.name(), ToTensor(entry, path)).second) {
      return ErrorAt({.path = path}, {},
                     "this checkpoint has two entries called " + QuoteString(entry.name()));
    }
  }
  return tensors;
}

}  // namespace hypha::ir
