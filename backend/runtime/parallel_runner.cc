#include "backend/runtime/parallel_runner.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace hypha::backend {
namespace {

constexpr auto kHelperPatience = std::chrono::microseconds(300);

// Spins for a moment. Now and then it yields, in case the awaited thread needs this core.
void Pause(int spins) {
  if (spins % 64 == 0) return std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

struct ParallelRunner::WorkQueue {
  explicit WorkQueue(int size) : is_watching(size) {}

  // A thread whose claim succeeds must run one task. The job is not replaced until it has done so.
  bool Claim() {
    int64_t left = unclaimed.load(std::memory_order_relaxed);
    while (left > 0) {
      if (unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) return true;
    }
    return false;
  }

  void Help(int worker) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point last_work = Clock::now();
    for (int spins = 1; !is_closed.load(std::memory_order_relaxed); ++spins) {
      if (Claim()) {
        (*job)(back.fetch_sub(1, std::memory_order_relaxed) - 1, worker);
        helped.fetch_add(1, std::memory_order_release);
        last_work = Clock::now();
        spins = 0;
      } else {
        if (spins % 16 == 0 && Clock::now() - last_work > kHelperPatience) break;
        Pause(spins);
      }
    }
    is_watching[worker].store(false, std::memory_order_release);
  }

  const absl::FunctionRef<void(int64_t, int)>* job = nullptr;
  std::atomic<int64_t> unclaimed = 0;
  std::atomic<int64_t> back = 0;    // One past the task that a helper takes next.
  std::atomic<int64_t> helped = 0;  // How many tasks the helpers have finished.
  std::atomic<bool> is_closed = false;
  std::vector<std::atomic<bool>> is_watching;  // By worker: whether Help is scheduled or running.
};

ParallelRunner::~ParallelRunner() {
  if (queue_ != nullptr) queue_->is_closed.store(true, std::memory_order_relaxed);
}

void ParallelRunner::Run(int64_t count, absl::FunctionRef<void(int64_t task, int worker)> run) {
  if (count <= 1 || size() == 1) {
    for (int64_t task = 0; task < count; ++task) run(task, 0);
    return;
  }
  if (queue_ == nullptr) queue_ = std::make_shared<WorkQueue>(size());
  WorkQueue& queue = *queue_;
  queue.job = &run;
  queue.back.store(count, std::memory_order_relaxed);
  queue.helped.store(0, std::memory_order_relaxed);
  queue.unclaimed.store(count, std::memory_order_release);
  for (int worker = 1; worker < std::min<int64_t>(size(), count); ++worker) {
    if (!queue.is_watching[worker].exchange(true, std::memory_order_acquire)) {
      threads_.schedule([queue = queue_, worker] { queue->Help(worker); });
    }
  }
  int64_t front = 0;
  while (queue.Claim()) run(front++, 0);
  for (int spins = 1; front + queue.helped.load(std::memory_order_acquire) < count; ++spins) {
    Pause(spins);
  }
}

}  // namespace hypha::backend
