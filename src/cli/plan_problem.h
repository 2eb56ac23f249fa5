// `etlens plan` for a CSV file of buffers.
#pragma once

#include <string>

#include <etlens/cli/command_line.h>
#include <etlens/core/file.h>
#include <etlens/planner/planner.h>

namespace etlens::cli {

struct ProblemRequest {
  File file;
  std::string output_path;  // Empty to write nothing.
  planner::Options options;
  std::string format;  // "table", "json", "csv" or "tsv".
};

ExitStatus plan_problem(const ProblemRequest& request);

}  // namespace etlens::cli
