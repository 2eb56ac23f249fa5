// The files and options that `report`, `export` and `view` share.
#pragma once

#include <etlens/analysis/overview/overview.h>
#include <etlens/api/compare_files.h>
#include <etlens/cli/command_line.h>

namespace etlens::cli {

class OverviewFiles {
 public:
  /// FILES, --values, --inputs, --method and --source-unit.
  void declare(Options& options);

  /// Throws if one of `output_paths` is among the files. The method and the unit are the user's.
  Overview read(const std::vector<std::string>& output_paths, OverviewOptions options = {}) const;

 private:
  CompareFiles::Paths paths_;
  std::string method_;
  std::string source_unit_;
};

}  // namespace etlens::cli
