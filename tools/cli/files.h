// Writes output files whole or not at all.

#ifndef HYPHA_TOOLS_CLI_FILES_H_
#define HYPHA_TOOLS_CLI_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace hypha::cli {

// Each file is written beside its destination, and none replaces anything before Commit().
class PendingFiles {
 public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  // Removes what was not committed.
  ~PendingFiles();

  // Standard output, a device or a pipe cannot be replaced, and is written at once.
  absl::Status Add(const std::string& path, std::string_view contents);
  absl::Status Commit();

 private:
  struct File {
    std::filesystem::path temporary;
    std::filesystem::path destination;
  };

  std::vector<File> files_;
};

// `text` as part of a file's name: bytes other than ASCII letters, digits, `_`, `-` and `.` become
// %XX, so distinct texts stay distinct and none names another folder.
std::string EscapeFileName(std::string_view text);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_FILES_H_
