// Rows of text and numbers, for a terminal or a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/views/number_text.h>

namespace etlens {

struct Terminal {
  std::optional<size_t> width;  // No limit when absent.
  bool has_color = false;

  /// For lines that are of no use cut short, and so had better wrap.
  Terminal without_width() const { return {std::nullopt, has_color}; }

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

/// An indented line whose content aligns with that of its like. Nothing without content.
std::string fact_line(std::string_view title, std::string_view content);

}  // namespace etlens
