// The values that runs logged.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include <etlens/analysis/inspect/event_blocks.h>

namespace etlens {

struct RunValues {
  /// In the order logged, so a loop gives each iteration's. Tensor lists are flattened.
  std::unordered_map<Site, std::vector<Value>, SiteHash> by_site;
  std::vector<Value> outputs;
};

RunValues values_of(const Trace& trace, const Run& run);

/// Whether it logs values of instructions, and not just the outputs of the method.
bool logs_intermediates(const Run& run);

struct Disagreement {
  size_t differing_runs = 0;  // How many differ from the block's first.
  size_t run = 0;             // The earliest of them, counted within the block.
  Site site;                  // Where that one first differs.
};

/// Compares bytes, so a NaN agrees with itself.
std::optional<Disagreement> find_disagreement(const Trace& trace, const EventBlock& block);

}  // namespace etlens
