// The options that several commands take.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <etlens/cli/command_line.h>

namespace etlens::cli {

/// --format: table or json, and the `others`.
void declare_format(Options& options, std::string& format, std::vector<std::string> others = {});

/// What parts the cells in the format "csv" or "tsv".
inline char separator_in(std::string_view format) { return format == "csv" ? ',' : '\t'; }

std::vector<std::string> time_unit_names();

void declare_source_unit(Options& options, std::string& unit,
                         const std::string& names = "--source-unit");

}  // namespace etlens::cli
