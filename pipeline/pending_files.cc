// Writes files so that a failure or an interruption leaves the old ones, and nothing else.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ir/status_macros.h"
#include "pipeline/output.h"

namespace hypha {
namespace {

absl::Status Unwritable(const std::string& path, int error) {
  return ir::ErrorAt({.path = path}, {},
                     "cannot write this file: " + std::generic_category().message(error), "",
                     absl::ErrnoToStatusCode(error));
}

// The absolute path with no symbolic link in it.
std::filesystem::path Resolved(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

bool IsStandardOutput(const struct stat& file) {
  struct stat output = {};
  return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file.st_dev &&
         output.st_ino == file.st_ino;
}

// Gives the errno of the first failure, or 0.
int WriteAll(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) contents.remove_prefix(written);
  }
  return 0;
}

// `descriptor` is what a call such as open() has just returned.
int WriteAndClose(int descriptor, std::string_view contents) {
  if (descriptor < 0) return errno;
  const int error = WriteAll(descriptor, contents);
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

std::string PathOf(int descriptor) { return absl::StrCat("/proc/self/fd/", descriptor); }

// A file that vanishes with the process unless it is linked. Not every file system has them.
int OpenUnnamed(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || access(PathOf(descriptor).c_str(), F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// A signal that arrives while this lives is delivered when it dies.
class SignalBlock {
 public:
  SignalBlock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_ = {};
};

}  // namespace

PendingFiles::~PendingFiles() { Discard(); }

void PendingFiles::Discard() {
  for (const File& file : files_) {
    if (file.descriptor >= 0) close(file.descriptor);
    if (!file.temporary.empty()) unlink(file.temporary.c_str());
  }
  files_.clear();
  removals_.clear();
}

absl::Status PendingFiles::Add(const std::string& path, std::string_view contents) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return Unwritable(path, errno);
  if (exists && (!S_ISREG(old.st_mode) || IsStandardOutput(old))) {
    const int error = WriteAndClose(
        IsStandardOutput(old) ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_CLOEXEC),
        contents);
    if (error == 0) removals_.erase(path);
    return error == 0 ? absl::OkStatus() : Unwritable(path, error);
  }
  if (exists && access(path.c_str(), W_OK) != 0) return Unwritable(path, errno);
  // A symbolic link stays, and the file that it names is replaced.
  const std::filesystem::path destination = Resolved(path);
  if (!destination.has_filename()) return Unwritable(path, EISDIR);
  if (access(destination.parent_path().c_str(), W_OK | X_OK) != 0) return Unwritable(path, errno);

  // A model may have more weights than a process may have open files.
  constexpr size_t kMostOpenFiles = 128;
  const int descriptor =
      files_.size() < kMostOpenFiles ? OpenUnnamed(destination.parent_path()) : -1;
  if (descriptor < 0) {
    files_.push_back({.destination = destination, .contents = std::string(contents)});
  } else if (const int error = WriteAll(descriptor, contents); error != 0) {
    close(descriptor);
    return Unwritable(path, error);
  } else {
    files_.push_back({.destination = destination, .descriptor = descriptor});
  }
  return absl::OkStatus();
}

void PendingFiles::Remove(const std::string& path) { removals_.insert(path); }

// Only rename() replaces a file in one step, and it needs a name in the same folder to start from.
absl::Status PendingFiles::GiveTemporaryName(File& file) const {
  const std::filesystem::path folder = std::filesystem::path(file.destination).parent_path();
  // Another thread, or an earlier process that had the same id, may have taken a name.
  int error = EEXIST;
  for (auto number = &file - files_.data(); error == EEXIST; number += std::ssize(files_)) {
    const std::string name = folder / absl::StrCat(".hypha-", getpid(), "-", number, ".tmp");
    if (file.descriptor >= 0) {
      const std::string source = PathOf(file.descriptor);
      error = linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0
                  ? 0
                  : errno;
    } else {
      error = WriteAndClose(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                            file.contents);
    }
    if (error != EEXIST) file.temporary = name;
  }
  if (error != 0) return Unwritable(file.destination, error);
  if (struct stat old = {}; stat(file.destination.c_str(), &old) == 0) {
    chmod(file.temporary.c_str(), old.st_mode & 0777);
  }
  return absl::OkStatus();
}

absl::Status PendingFiles::Commit() {
  const SignalBlock block;
  const auto commit = [&] {
    for (File& file : files_) HYPHA_RETURN_IF_ERROR(GiveTemporaryName(file));
    std::set<std::string> written;
    for (File& file : files_) {
      if (std::rename(file.temporary.c_str(), file.destination.c_str()) != 0) {
        return Unwritable(file.destination, errno);
      }
      file.temporary.clear();
      written.insert(file.destination);
    }
    for (const std::string& path : removals_) {
      if (written.contains(Resolved(path)) || unlink(path.c_str()) == 0 || errno == ENOENT)
        continue;
      return Unwritable(path, errno);
    }
    return absl::OkStatus();
  };
  absl::Status status = commit();
  Discard();
  return status;
}

}  // namespace hypha
