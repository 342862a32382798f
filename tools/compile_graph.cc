// The process around tools/cli: its folder, signals and streams. docs/cli.md is the manual.

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>

#include "glog/logging.h"
#include "tools/cli/command_line.h"

namespace {

[[noreturn]] void ExitOutOfMemory() {
  std::fputs("error: out of memory\n", stderr);
  std::_Exit(1);
}

bool IsRegularFile(int descriptor) {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

int main(int argc, char** argv) {
  // A closed pipe, or a file past its size limit, is then a failed write and not a signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler(ExitOutOfMemory);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);

  // `bazel run` starts a program in its runfiles, and says here where the user was.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY"); folder && chdir(folder) != 0) {
    std::perror("error: cannot enter BUILD_WORKING_DIRECTORY");
    return 1;
  }

  const hypha::cli::Console console = {.out = std::cout,
                                       .err = std::cerr,
                                       .out_is_file = IsRegularFile(STDOUT_FILENO),
                                       .err_is_terminal = isatty(STDERR_FILENO) == 1};
  const int status = hypha::cli::RunCommandLine({argv + 1, argv + argc}, console);
  // A reader that closed the pipe has had all that it wanted.
  if (std::cout.flush() || errno == EPIPE) return status;
  std::perror("error: cannot write to standard output");
  return 1;
}
