// One line on the terminal that says what a long command is doing, and then erases itself.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include <etlens/core/progress.h>

namespace etlens::cli {

/// Does nothing unless standard error is a terminal that can erase. One may exist at a time.
/// A thread of its own draws the line, so the work never reads a clock or waits for the terminal.
class ProgressLine final : public ProgressObserver {
 public:
  ProgressLine();
  ~ProgressLine() override;

  /// Erases the line, if there is one, and keeps it away until the result is destroyed.
  [[nodiscard]] static std::unique_lock<std::mutex> make_way();

  void begin(const Phase& phase) override;
  void end(const Phase& phase) override;
  void finish() override;

 private:
  using Clock = std::chrono::steady_clock;

  void keep_drawing();
  std::string text();
  void erase();

  Clock::time_point start_ = Clock::now();
  std::mutex phases_mutex_;
  std::vector<const Phase*> phases_;
  std::mutex screen_mutex_;  // For the next three.
  std::condition_variable finishing_;
  bool is_finished_ = false;
  bool is_drawn_ = false;
  std::thread drawer_;
};

}  // namespace etlens::cli
