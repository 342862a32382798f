#include "ir/files/model_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hypha::ir {

namespace fs = std::filesystem;

absl::Status CheckModelHead(std::string_view head, uintmax_t size) {
  if (size == 0) return absl::InvalidArgumentError("the file is empty");
  if (size > INT_MAX) {
    return absl::InvalidArgumentError(
        "the file passes protobuf's limit of 2 GiB; export it with its weights apart");
  }
  if (head.starts_with("version https://git-lfs")) {
    return absl::InvalidArgumentError(
        "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`");
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> LocateBesideModel(const fs::path& model, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (!absl::StrContains(location, '\0') && relative.is_relative() && !relative.empty() &&
      *relative.begin() != "..") {
    std::error_code error;
    const fs::path folder = fs::absolute(model, error).parent_path();
    fs::path file = fs::weakly_canonical(folder / relative, error);
    for (const fs::path& home :
         {fs::canonical(folder, error), fs::canonical(model, error).parent_path()}) {
      if (!home.empty() && std::ranges::mismatch(home, file).in1 == home.end()) return file;
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("weight data at \"", location, "\" is outside the model's folder"));
}

absl::StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const fs::path& path) {
  const std::string failure = absl::StrCat("cannot read ", path.string());
  // Opening a pipe would otherwise wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, failure);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return absl::ErrnoToStatus(errno, failure);
  if (!S_ISREG(facts.st_mode)) return absl::InvalidArgumentError(failure + ": Not a regular file");
  const auto size = static_cast<size_t>(facts.st_size);
  void* start = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, failure);
  return std::shared_ptr<const MappedFile>(new MappedFile({static_cast<char*>(start), size}));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::string MappedFile::Extract(std::string_view part) const {
  // A multiple of any page size, and as much as the system may map for one page that is read.
  constexpr size_t kBlock = size_t{2} << 20;
  std::string copy;
  copy.reserve(part.size());
  while (!part.empty()) {
    const auto offset = static_cast<size_t>(part.data() - bytes_.data());
    const size_t block = offset - offset % kBlock;
    const std::string_view piece = part.substr(0, block + kBlock - offset);
    copy += piece;
    part.remove_prefix(piece.size());
    madvise(const_cast<char*>(bytes_.data()) + block, std::min(kBlock, bytes_.size() - block),
            MADV_DONTNEED);
  }
  return copy;
}

}  // namespace hypha::ir
