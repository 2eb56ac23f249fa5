// The buffers as the heuristics and the search see them: sorted, and with time cut into sections.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/planner/planner.h>
#include <etlens/planner/scopes.h>

namespace etlens::planner {

/// A buffer that needs room. A section is a stretch of time in which the set of live buffers grows
/// and then shrinks, so two lifetimes overlap exactly if they share a section:
///
///     a ------------------
///     b -----     d ------
///        c ----
///       section 0 | section 1
struct Item {
  uint32_t begin = 0;  // Sections, without `end`.
  uint32_t end = 0;
  int64_t size = 0;
  int64_t alignment = 1;
  uint32_t scope = 0;
  uint32_t buffer = 0;  // The caller's index.
  double duration = 0;  // In the caller's time.
  /// What it adds to its sections' loads: its size, or 0 if a branch that excludes it counts.
  int64_t load = 0;
  int64_t pressure = 0;  // The highest load among its sections.

  bool overlaps(const Item& other) const { return begin < other.end && other.begin < end; }

  /// The lowest offset at or above `floor` that it may have.
  int64_t aligned(int64_t floor) const {
    return alignment == 1 ? floor : align_up(floor, alignment);
  }
};

/// Offsets for a problem's items.
struct Layout {
  std::vector<int64_t> offsets;
  int64_t size = 0;
};

struct Goal {
  int64_t lower_bound = 0;
  std::optional<int64_t> capacity;  // Without one, the goal is the smallest layout.

  bool is_met_by(const Layout& layout) const {
    return layout.size <= std::max(lower_bound, capacity.value_or(0));
  }
};

/// Sizes add up to less than this, so no sum of two offsets overflows.
inline constexpr int64_t kUnreachable = int64_t{1} << 61;

struct Problem {
  explicit Problem(std::span<const Buffer> buffers);

  bool conflict(const Item& a, const Item& b) const {
    return a.overlaps(b) && (a.scope == b.scope || scopes.can_coexist(a.scope, b.scope));
  }

  ScopeTree scopes;
  std::vector<Item> items;     // By `begin`, in an order that does not depend on the caller's.
  std::vector<int64_t> loads;  // By section: bytes that must lie on top of each other.
  int64_t granule = 1;         // Divides every offset and size in a plan without needless gaps.
};

/// Work is counted in steps, so that a result does not depend on the speed of the machine.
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
