// Gives a program's tensors new offsets.
#pragma once

#include <vector>

#include <etlens/planner/planner.h>
#include <etlens/program/lifetimes.h>

namespace etlens {

/// What upstream aligns tensors to, unless it is told otherwise.
constexpr uint64_t kDefaultAlignment = 16;

struct ReplanOptions {
  planner::Options planner;
  std::optional<uint64_t> alignment;  // By default, what each arena's offsets have now.
  /// By method: bytes to leave after the last tensor, for a backend that reads past its inputs.
  std::vector<uint64_t> tail_padding;
};

struct ArenaPlan {
  uint32_t arena = 0;
  uint64_t bytes_before = 0;
  uint64_t bytes = 0;
  uint64_t lower_bound = 0;
  int32_t peak_instruction = 0;   // -1 at the start of a call.
  std::vector<Lifetime> at_peak;  // The largest first.
};

/// Changes only offsets and arena sizes. `hints` has an entry for each method, and so does the
/// result. A sound plan grows only to get the alignment that was asked for, an unsound one is
/// repaired, and state that methods share stays shared.
std::vector<std::vector<ArenaPlan>> replan(Program& program, const std::vector<AccessHints>& hints,
                                           const ReplanOptions& options);

}  // namespace etlens
