// CSV as people and spreadsheets write it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace etlens {

struct DelimitedRow {
  size_t line = 0;  // On which it starts, from 1.
  std::vector<std::string> cells;
};

/// Takes UTF-8 or UTF-16, any line ends, and commas, semicolons or tabs, as the first row shows.
/// Drops blank rows, and spaces around a cell.
std::vector<DelimitedRow> read_delimited(std::string_view bytes);

/// With commas, a newline, and quotes where they are needed to read the same cells back.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace etlens
