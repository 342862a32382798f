#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "pipeline/output.h"

namespace hypha {
namespace {

absl::Status Unwritable(const std::string& path, int error) {
  return ir::ErrorAt({.path = path}, {},
                     "cannot write this file: " + std::generic_category().message(error), "",
                     absl::ErrnoToStatusCode(error));
}

bool IsStandardOutput(const struct stat& file) {
  struct stat output = {};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

// Gives the errno of the first failure, or 0.
int WriteAndClose(int descriptor, std::string_view contents) {
  int error = 0;
  while (!contents.empty() && error == 0) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written >= 0) {
      contents.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

}  // namespace

PendingFiles::~PendingFiles() {
  for (const File& file : files_) unlink(file.temporary.c_str());
}

absl::Status PendingFiles::Add(const std::string& path, std::string_view contents) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  int descriptor = -1;
  if (exists && (!S_ISREG(old.st_mode) || IsStandardOutput(old))) {
    descriptor =
        IsStandardOutput(old) ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return Unwritable(path, errno);
  } else {
    if (exists && access(path.c_str(), W_OK) != 0) return Unwritable(path, errno);
    // A symbolic link stays, and the file that it names is replaced.
    std::error_code error;
    const std::filesystem::path destination = std::filesystem::weakly_canonical(path, error);
    if (error) return Unwritable(path, error.value());
    File file = {.destination = destination};
    // Another thread, or an earlier process that had the same id, may have taken a name.
    size_t number = files_.size();
    do {
      file.temporary =
          destination.parent_path() / absl::StrCat(".hypha-", getpid(), "-", number++, ".tmp");
      descriptor = open(file.temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor < 0) return Unwritable(path, errno);
    files_.push_back(file);
    if (exists) fchmod(descriptor, old.st_mode & 0777);
  }
  const int error = WriteAndClose(descriptor, contents);
  return error == 0 ? absl::OkStatus() : Unwritable(path, error);
}

absl::Status PendingFiles::Commit() {
  for (; !files_.empty(); files_.pop_back()) {
    const File& file = files_.back();
    std::error_code error;
    std::filesystem::rename(file.temporary, file.destination, error);
    if (error) return Unwritable(file.destination, error.value());
  }
  return absl::OkStatus();
}

}  // namespace hypha
