// CSV as people and spreadsheets write it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace etlens {

struct DelimitedRow {
  size_t line = 0;  // On which it starts, from 1.
  std::vector<std::string> cells;
};

struct DelimitedTable {
  std::vector<DelimitedRow> preamble;  // Above the header, such as a title.
  std::vector<DelimitedRow> rows;      // The header first.
};

/// How much a row looks like the header; zero for not at all.
using HeaderScore = std::function<size_t(const DelimitedRow&)>;

/// Takes UTF-8, or UTF-16 with a byte-order mark; any line ends; and commas, semicolons or tabs,
/// as the header shows. Drops blank rows, and spaces around a cell.
DelimitedTable read_delimited(std::string_view bytes, const HeaderScore& score_of);

/// With commas, a newline, and quotes where they are needed to read the same cells back.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace etlens
