// The threads that share the work of one run's kernels.

#ifndef HYPHA_BACKEND_RUNTIME_PARALLEL_RUNNER_H_
#define HYPHA_BACKEND_RUNTIME_PARALLEL_RUNNER_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "backend/run_options.h"

namespace hypha::backend {

// Waking a thread takes as long as a small kernel, so a helper that has been woken watches for the
// next kernel's tasks for a while before it goes back to its pool.
class ParallelRunner {
 public:
  // `threads` must outlive the runner.
  explicit ParallelRunner(const Threads& threads) : threads_(threads) {}
  ParallelRunner(const ParallelRunner&) = delete;
  ParallelRunner& operator=(const ParallelRunner&) = delete;
  ~ParallelRunner();

  int size() const { return threads_.schedule && threads_.count > 1 ? threads_.count : 1; }

  // The calling thread is worker 0. It takes tasks from the front and helpers from the back, so
  // that from kernel to kernel the same data tends to stay with the same core.
  void Run(int64_t count, absl::FunctionRef<void(int64_t task, int worker)> run);

 private:
  struct WorkQueue;

  const Threads& threads_;
  std::shared_ptr<WorkQueue> queue_;  // A helper may start after the run has ended.
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_PARALLEL_RUNNER_H_
