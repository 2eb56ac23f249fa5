#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace etlens {

/// Runs the tasks of one loop at a time on a fixed set of threads, the caller's among them.
/// Between loops the workers spin briefly and then sleep, as operators come microseconds apart.
class ThreadPool {
 public:
  /// Zero means one thread for each core that the process may use.
  explicit ThreadPool(size_t threads = 1);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return workers_.size() + 1; }

  /// Calls `task(index, thread)` for each index below `count`, with `thread` below `size()`, and
  /// waits for them all. A task must neither throw nor start another loop. It never allocates.
  template <class Task>
  void run(size_t count, const Task& task) {
    if (count > 1 && !workers_.empty()) {
      return run_shared(count, &task, [](const void* erased, size_t index, size_t thread) {
        (*static_cast<const Task*>(erased))(index, thread);
      });
    }
    for (size_t index = 0; index < count; ++index) task(index, size_t{0});
  }

 private:
  using Invoke = void (*)(const void* task, size_t index, size_t thread);

  void run_shared(size_t count, const void* task, Invoke invoke);
  void take_tasks(size_t thread);
  void serve(size_t thread);
  void stop();

  const void* task_ = nullptr;
  Invoke invoke_ = nullptr;
  int64_t count_ = 0;
  std::atomic<bool> is_stopping_ = false;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  alignas(64) std::atomic<int64_t> unclaimed_ = 0;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace etlens
