// A trace's spans as nested slices on one clock.
#pragma once

#include <etlens/analysis/annotate/sketch.h>

namespace etlens {

class Timeline {
 public:
  /// Times are ticks divided by `ticks_per_unit`.
  Timeline(const Trace& trace, double ticks_per_unit);

  /// `sketch` is null for a run that is no call.
  TimelineCall of_run(size_t run, const InspectedBlock& block, const Sketch* sketch) const;

  double length_of(size_t run) const {
    return static_cast<double>(runs_[run].length) / ticks_per_unit_;
  }

 private:
  struct RunTimes {
    uint64_t first_tick = 0;  // On the device's clock, which may wrap.
    uint64_t start = 0;       // From the start of the first run.
    uint64_t length = 0;
  };

  const Trace& trace_;
  double ticks_per_unit_;
  std::vector<RunTimes> runs_;
};

}  // namespace etlens
