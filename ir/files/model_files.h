// What the readers of saved models share in finding, checking and mapping files.

#ifndef HYPHA_IR_FILES_MODEL_FILES_H_
#define HYPHA_IR_FILES_MODEL_FILES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hypha::ir {

// Refuses a file that cannot hold a protobuf message, from its size and its first bytes.
absl::Status CheckModelHead(std::string_view head, uintmax_t size);

// The file that `location` names beside `model`. Links may not lead out of the model's folder or,
// since build sandboxes and download caches link every file, out of the folder where the model
// really is.
absl::StatusOr<std::filesystem::path> LocateBesideModel(const std::filesystem::path& model,
                                                        const std::string& location);

// A file in the address space, whose pages take memory only once they are read. It may be replaced
// or deleted meanwhile, but must not be rewritten in place.
class MappedFile {
 public:
  static absl::StatusOr<std::shared_ptr<const MappedFile>> Open(const std::filesystem::path& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  // Copies a part of bytes(), and gives back the pages that were read, so it is in memory once.
  std::string Extract(std::string_view part) const;

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}

  std::string_view bytes_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_FILES_MODEL_FILES_H_
