// Packs buffers into one arena, so that no two share bytes while both are alive.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace etlens::planner {

struct Buffer {
  int64_t lower = 0;  // Alive from `lower` up to, but not including, `upper`.
  int64_t upper = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
};

struct Plan {
  std::vector<uint64_t> offsets;  // One per buffer.
  uint64_t size = 0;
};

/// The largest buffers first, each in the lowest gap that it fits.
Plan plan_quickly(std::span<const Buffer> buffers);

}  // namespace etlens::planner
