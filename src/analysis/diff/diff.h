// Compares two builds of a model, and holds the new one to its budgets.
#pragma once

#include <etlens/analysis/diff/build_diff.h>
#include <etlens/api/input_files.h>

namespace etlens {

struct DiffOptions {
  std::string method;  // Keeps only this one.
  std::optional<TimeUnit> source_unit;
  /// By how much the machine's speed may differ between the two traces. By default, not at all.
  std::optional<double> noise_percent;
  /// Such as "12MB", "20ms" or "+5%".
  std::optional<std::string> max_size;
  std::optional<std::string> max_arena;
  std::optional<std::string> max_latency;
};

/// Each build is any of a .pt2, a program, its weights, its record and a trace. Throws if a budget
/// cannot be read, or no file to check it is given. A budget that the files leave open is not met.
BuildDiff diff_builds(const std::vector<FileSource>& old_files,
                      const std::vector<FileSource>& new_files, const DiffOptions& options = {});

}  // namespace etlens
