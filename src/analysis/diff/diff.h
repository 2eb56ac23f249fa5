// Compares two builds of a model, and holds the new one to its budgets.
#pragma once

#include <etlens/analysis/diff/build_diff.h>
#include <etlens/api/input_files.h>

namespace etlens {

struct DiffOptions {
  /// On a shared CI machine, a busy neighbour on the same core halves the speed.
  static constexpr double kDefaultNoisePercent = 100;

  std::string method;  // Keeps only this one.
  std::optional<TimeUnit> source_unit;
  /// By how much the machine's speed may differ between the two traces.
  std::optional<double> noise_percent;
  /// Such as "12MB", "20ms" or "+5%". Empty for no budget.
  std::string max_size;
  std::string max_arena;
  std::string max_latency;
};

/// Each build is any of a .pt2, a program, its weights, its record and a trace. Throws if a budget
/// cannot be read, or the files to check it are missing.
BuildDiff diff_builds(const std::vector<FileSource>& old_files,
                      const std::vector<FileSource>& new_files, const DiffOptions& options = {});

}  // namespace etlens
