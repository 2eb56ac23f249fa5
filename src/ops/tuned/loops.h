// How work is ordered in memory, and shared between threads.
#pragma once

#include <array>
#include <span>

#include <etlens/core/tensor.h>
#include <etlens/ops/workspace.h>

namespace etlens::tuned {

constexpr int64_t ceil_divide(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Into how many tasks to split work that takes as long as copying `cost` floats. There are several
/// for each thread, so that one which is held up does not hold up the others.
inline int64_t task_count(Workspace& workspace, double cost) {
  constexpr double kLeastCost = 8192;
  constexpr double kTasksPerThread = 8;
  const auto threads = static_cast<double>(workspace.threads().size());
  if (threads == 1) return 1;
  return static_cast<int64_t>(std::clamp(cost / kLeastCost, 1.0, threads * kTasksPerThread));
}

/// A share of `count` items.
struct Range {
  int64_t begin;
  int64_t end;

  static Range share(int64_t count, int64_t part, int64_t parts) {
    const auto edge = [&](int64_t i) { return count / parts * i + std::min(i, count % parts); };
    return {edge(part), edge(part + 1)};
  }
  int64_t size() const { return end - begin; }
};

/// Calls `visit(Range)` for shares of `count` items, of which each costs as much as `cost` floats.
template <class Visit>
void parallel_ranges(Workspace& workspace, int64_t count, int64_t cost, const Visit& visit) {
  const double total = static_cast<double>(count) * static_cast<double>(cost);
  const int64_t tasks = std::min(count, task_count(workspace, total));
  workspace.threads().run(tasks, [&](size_t task, size_t) {
    visit(Range::share(count, static_cast<int64_t>(task), tasks));
  });
}

/// Likewise, but calls `visit(index)` for each item.
template <class Visit>
void parallel_for(Workspace& workspace, int64_t count, int64_t cost, const Visit& visit) {
  parallel_ranges(workspace, count, cost, [&](Range range) {
    for (int64_t index = range.begin; index < range.end; ++index) visit(index);
  });
}

/// The dimensions from the largest stride to the smallest.
Dims memory_order(const Tensor& tensor);

/// Nested loops over a few tensors that broadcast to the first, which must have elements. They
/// follow the first one's memory, and dimensions that can be walked as one are merged.
class Loops {
 public:
  static constexpr size_t kMaxTensors = 4;
  using Pointers = std::array<std::byte*, kMaxTensors>;

  struct Level {
    int64_t size = 1;
    std::array<int64_t, kMaxTensors> steps{};  // In bytes.
  };

  explicit Loops(std::span<const Tensor* const> tensors);

  /// The innermost comes first. There is always one.
  std::span<const Level> levels() const { return {levels_.data(), depth_}; }
  const Level& innermost() const { return levels_[0]; }

  /// Makes a level take `block` of its steps at a time.
  void coarsen(size_t level, int64_t block);

  /// Calls `visit(pointers, count, index)` for runs of `count` steps of the innermost level, where
  /// `index` counts the steps taken on each level. A step costs as much as `cost` floats.
  template <class Visit>
  void run(Workspace& workspace, int64_t cost, const Visit& visit) const {
    parallel_ranges(workspace, step_count(), cost, [&](Range range) {
      Cursor cursor = cursor_at(range.begin);
      for (int64_t remaining = range.size();; next_run(cursor)) {
        const int64_t count = std::min(remaining, innermost().size - cursor.index[0]);
        visit(cursor.pointers, count, cursor.index);
        if ((remaining -= count) == 0) break;
      }
    });
  }

 private:
  struct Cursor {
    Pointers pointers;
    std::array<int64_t, Dims::kMaxRank> index;
  };

  int64_t step_count() const;
  Cursor cursor_at(int64_t step) const;
  void move(Cursor& cursor, size_t level, int64_t steps) const;
  void next_run(Cursor& cursor) const;

  std::array<Level, Dims::kMaxRank> levels_;
  size_t depth_ = 0;
  Pointers origins_{};
};

}  // namespace etlens::tuned
