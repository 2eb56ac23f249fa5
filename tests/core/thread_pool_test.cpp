#include <chrono>

#include <etlens/core/thread_pool.h>

#include "support/testing.h"

namespace etlens {
namespace {

void expect_each_task_once(ThreadPool& pool, size_t count) {
  std::vector<std::atomic<int>> runs(count);
  std::vector<std::atomic<bool>> is_busy(pool.size());
  pool.run(count, [&](size_t index, size_t thread) {
    // Kernels keep scratch by thread number, so no two tasks may have one at the same time.
    EXPECT_FALSE(is_busy.at(thread).exchange(true));
    ++runs.at(index);
    is_busy[thread] = false;
  });
  for (const std::atomic<int>& times : runs) EXPECT_EQ(times, 1);
}

TEST(ThreadPool, RunsEachTaskOnceInLoopsThatFollowClosely) {
  for (const size_t threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.size(), threads);
    for (size_t loop = 0; loop < 500; ++loop) expect_each_task_once(pool, loop % 17);
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::atomic<int> started = 0;
  std::atomic<int> met = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  pool.run(2, [&](size_t, size_t) {
    ++started;
    while (started < 2 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (started == 2) ++met;
  });
  EXPECT_EQ(met, 2);
}

TEST(ThreadPool, ZeroMeansTheAvailableCores) {
  ThreadPool pool(0);
  EXPECT_LE(pool.size(), std::thread::hardware_concurrency());
  expect_each_task_once(pool, 100);
}

}  // namespace
}  // namespace etlens
