#include "backend/run_options.h"

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "Eigen/ThreadPool"

namespace hypha::backend {

Threads MakeThreads(int count) {
  if (count <= 1) return {};
  struct LazyPool {
    std::once_flag started;
    std::optional<Eigen::ThreadPool> pool;
  };
  return {.count = count,
          .schedule = [count, lazy = std::make_shared<LazyPool>()](std::function<void()> task) {
            std::call_once(lazy->started, [&] { lazy->pool.emplace(count - 1); });
            lazy->pool->Schedule(std::move(task));
          }};
}

}  // namespace hypha::backend
