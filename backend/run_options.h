// The threads that a run may use, and the limits that stop one that runs away.

#ifndef HYPHA_BACKEND_RUN_OPTIONS_H_
#define HYPHA_BACKEND_RUN_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

namespace hypha::backend {

// The threads that a run may use. Copies share their threads, and any number of runs may use them
// at once.
struct Threads {
  int count = 1;  // With the thread that runs the program.
  // Runs a task on another thread. It may be late in doing so, because no run waits for a task that
  // has not started.
  std::function<void(std::function<void()>)> schedule;
};

// An Eigen thread pool, which starts `count - 1` threads when it is first given work.
Threads MakeThreads(int count);

struct RunOptions {
  Threads threads;
  int64_t max_call_depth = 100'000'000;  // Tail calls do not count.
  std::optional<int64_t> max_memory;     // In bytes; by default, the machine's.
  std::optional<std::chrono::nanoseconds> timeout;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUN_OPTIONS_H_
