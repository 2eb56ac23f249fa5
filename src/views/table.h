// Rows of text and numbers, for a terminal or a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace etlens {

struct Terminal {
  std::optional<size_t> width;  // No limit when absent.
  bool has_color = false;

  std::string bold(const std::string& text) const;
  std::string dim(const std::string& text) const;
};

struct Column {
  /// When a table is too wide, a name loses its end and a path its start. Numbers stay whole.
  enum class Kind { Number, Name, Path };

  std::string title;
  Kind kind = Kind::Name;
};

struct Row {
  std::vector<std::string> cells;  // May be fewer than the columns.
  bool is_dim = false;
};

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;

  void add(std::vector<std::string> cells) { rows.push_back({std::move(cells)}); }
};

/// Aligned and fitted to the terminal. A column with nothing in it is left out.
std::string to_text(const Table& table, const Terminal& terminal);

/// CSV or TSV. Text that a spreadsheet would take for a formula gets a leading apostrophe.
std::string to_delimited(const Table& table, char separator);

/// Every digit that tells one double from another.
std::string exact_number(double number);

/// About four significant digits, with no exponent for sizes that people meet.
std::string short_number(double number);

/// 0.253 as "25.3%".
std::string percent(double fraction);

}  // namespace etlens
