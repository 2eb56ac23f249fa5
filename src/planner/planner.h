// Packs buffers into one arena, so that no two share bytes while both are alive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace etlens::planner {

/// One side of a cond.
struct Branch {
  int32_t choice = 0;
  int32_t side = 0;
};

struct Buffer {
  int64_t lower = 0;  // Alive from `lower` up to, but not including, `upper`.
  int64_t upper = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  /// The buffer exists only when all of these are taken; outermost first. Buffers on different
  /// sides of one choice may share bytes, even if their lifetimes overlap.
  std::vector<Branch> branches;
};

struct Options {
  /// The search stops at the first plan of at most this size.
  std::optional<uint64_t> capacity;
  /// Replaces the default budget of steps, so the result may then depend on the machine.
  std::optional<double> time_limit_seconds;
  /// A step takes a few nanoseconds. The default comes to about half a second, more for huge
  /// problems, and forty times as much when there is a capacity to meet.
  std::optional<uint64_t> steps;
  /// The search can use two, and gives the same result with one.
  size_t threads = 2;
};

struct Plan {
  std::vector<uint64_t> offsets;  // One per buffer.
  uint64_t size = 0;
  uint64_t lower_bound = 0;  // The bytes of `find_peak`.
};

/// The most bytes that are alive at once on any path. No plan is smaller.
struct Peak {
  uint64_t bytes = 0;
  int64_t time = 0;             // The first at which it is reached.
  std::vector<size_t> buffers;  // Indices, ascending.
};

Peak find_peak(std::span<const Buffer> buffers);

/// Heuristics only: milliseconds for thousands of buffers.
Plan plan_quickly(std::span<const Buffer> buffers);

/// Heuristics, then an exact search. Returns the smallest plan found, even if that misses the
/// capacity. The order of the buffers matters only among those that are equal.
Plan plan(std::span<const Buffer> buffers, const Options& options = {});

}  // namespace etlens::planner
