// Keeps weights in a folder, as one .npy file each.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "hypha.h"
#include "ir/status_macros.h"

namespace hypha {
namespace {

// Bytes other than ASCII letters, digits, `_`, `-` and `.` become %xx, so that distinct weights get
// distinct files and no name leads into another folder.
std::string FileNameOf(std::string_view weight, size_t position) {
  std::string name;
  for (const unsigned char byte : weight) {
    if (absl::ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.') {
      name += static_cast<char>(byte);
    } else {
      absl::StrAppend(&name, "%", absl::Hex(byte, absl::kZeroPad2));
    }
  }
  constexpr size_t kLongestName = 200;  // File systems allow 255 bytes.
  if (name.size() > kLongestName) name = absl::StrCat(name.substr(0, kLongestName), "~", position);
  return absl::StrCat("weight.", name, ".npy");
}

}  // namespace

absl::Status Weights::Save(const std::string& folder, PendingFiles* files) const {
  if (files == nullptr) {
    PendingFiles own;
    HYPHA_RETURN_IF_ERROR(Save(folder, &own));
    return own.Commit();
  }
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return ir::ErrorAt({.path = folder}, {}, "cannot make this folder: " + error.message());
  }
  for (size_t i = 0; i < names().size(); ++i) {
    const absl::StatusOr<Literal> value = Get(names()[i]);
    if (!value.ok()) continue;
    HYPHA_RETURN_IF_ERROR(SaveTensor(*value, folder + "/" + FileNameOf(names()[i], i), files));
  }
  return absl::OkStatus();
}

}  // namespace hypha
