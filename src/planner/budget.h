// Work is counted in steps, so that a result does not depend on the speed of the machine.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace etlens::planner {

class Budget {
 public:
  /// The seconds count from now. A copy has its own steps, but the same deadline.
  explicit Budget(uint64_t steps, std::optional<double> seconds = {})
      : steps_(steps), seconds_(seconds) {}

  /// The same deadline, and these steps instead of what remains.
  Budget with_steps(uint64_t steps) const {
    Budget result = *this;
    result.steps_ = spent_ + steps;
    return result;
  }

  void spend(uint64_t steps) { spent_ += steps; }
  uint64_t spent() const { return spent_; }

  bool is_exhausted() const {
    return spent_ >= steps_ ||
           (seconds_ && std::chrono::duration<double>(Clock::now() - start_).count() >= *seconds_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  uint64_t steps_;
  uint64_t spent_ = 0;
  std::optional<double> seconds_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace etlens::planner
