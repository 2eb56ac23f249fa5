// A lab's traces mostly differ only in their times. Joining one with the model takes far longer
// than reading it, so the next such trace only puts its times into the same inspection.
#pragma once

#include <vector>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

/// Whether their inspections would be the same, but for the times, the values and the labels.
bool differ_only_in_times(const Trace& a, const Trace& b);

class Retimer {
 public:
  /// `inspection` is of `trace` with `options`, and must outlive this.
  Retimer(Inspection& inspection, const Trace& trace, const InspectOptions& options);

  /// `trace` differs only in times. False if one of them runs backwards, and the inspection is then
  /// of no use.
  bool retime(const Trace& trace) const;

 private:
  struct Sample {
    uint32_t run = 0;
    uint32_t event = 0;
    bool starts_total = false;
    double ticks_per_unit = 1;
    const Span** span = nullptr;
    double* duration = nullptr;
    double* run_total = nullptr;
  };

  std::vector<Sample> samples_;
};

}  // namespace etlens
