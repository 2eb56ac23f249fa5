#include <algorithm>
#include <system_error>

#include <etlens/core/error.h>
#include <etlens/core/os/machine.h>
#include <etlens/core/thread_pool.h>

namespace etlens {
namespace {

constexpr int kSpinsBeforeSleep = 4000;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) {
  if (threads == 0) threads = os::usable_cores();
  workers_.reserve(threads);
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    throw Error(format("cannot start {} threads: {}", threads, error.what()), "Ask for fewer");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  is_stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

// The loop's description is read only after a task of it is claimed, and the loop cannot end before
// that task does. So a worker that wakes late never sees a loop half set up, and nobody waits for
// one that is still asleep.
void ThreadPool::take_tasks(size_t thread) {
  int64_t unclaimed = unclaimed_.load(std::memory_order_relaxed);
  while (unclaimed > 0) {
    if (!unclaimed_.compare_exchange_weak(unclaimed, unclaimed - 1)) continue;
    invoke_(task_, count_ - unclaimed, thread);
    --unfinished_;
    unclaimed = unclaimed_.load(std::memory_order_relaxed);
  }
}

void ThreadPool::serve(size_t thread) {
  for (uint32_t seen = 0; !is_stopping_; take_tasks(thread)) {
    for (int spin = 0; spin < kSpinsBeforeSleep && generation_ == seen; ++spin) relax();
    generation_.wait(seen);
    seen = generation_;
  }
}

void ThreadPool::run_shared(size_t count, const void* task, Invoke invoke) {
  task_ = task;
  invoke_ = invoke;
  count_ = static_cast<int64_t>(count);
  unfinished_ = count_;
  unclaimed_ = count_;
  ++generation_;
  generation_.notify_all();
  take_tasks(0);
  for (int spin = 0; unfinished_ > 0; spin = std::min(spin + 1, kSpinsBeforeSleep)) {
    spin < kSpinsBeforeSleep ? relax() : std::this_thread::yield();
  }
}

}  // namespace etlens
