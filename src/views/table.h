// Rows of text and numbers, for a terminal or a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/core/dims.h>
#include <etlens/views/plain_text.h>

namespace etlens {

struct Terminal {
  std::optional<size_t> width;  // No limit when absent.
  bool has_color = false;

  /// For lines that are of no use cut short, and so had better wrap.
  Terminal without_width() const { return {std::nullopt, has_color}; }

  std::string bold(const std::string& text) const;
  std::string dim(const std::string& text) const;
};

/// How many rows of a long table are shown by default.
constexpr size_t kRowsInTable = 20;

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

/// Makes rows by the calls that make a JsonWriter's objects, so that one function serves JSON and
/// CSV. A field that has no column is passed over.
class RowWriter {
 public:
  explicit RowWriter(std::initializer_list<const char*> titles) {
    for (const char* title : titles) table.columns.push_back({title});
  }

  RowWriter& new_row() {
    table.add(std::vector<std::string>(table.columns.size()));
    return *this;
  }

  void field(std::string_view name, const Dims& dims) { field(name, to_string(dims)); }
  void text_or_null(std::string_view name, std::string_view text) { field(name, text); }

  template <class T>
  void field(std::string_view name, const std::optional<T>& content) {
    if (content) field(name, *content);
  }

  template <class T>
  void field(std::string_view name, const T& content) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (table.columns[i].title != name) continue;
      if (std::is_arithmetic_v<T>) table.columns[i].kind = Column::Kind::Number;
      table.rows.back().cells[i] = format("{}", content);
    }
  }

  Table table;
};

/// For columns of labels beside `others`. One that SQL would take for another gets "label_" in
/// front.
std::vector<std::string> distinct_titles(std::vector<std::string> keys,
                                         const std::vector<Column>& others);

/// Aligned and fitted to the terminal. A column with nothing in it is left out.
std::string to_text(const Table& table, const Terminal& terminal);

/// CSV or TSV. Text that a spreadsheet would take for a formula gets a leading apostrophe.
std::string to_delimited(const Table& table, char separator);

/// One cell of that, with its control characters escaped.
std::string delimited_cell(std::string_view text, Column::Kind kind, char separator);

/// A code span, in which no link, mention or markup takes effect. What could end the span or a
/// table's cell becomes a visible escape.
std::string markdown_code(std::string_view text);

/// Names and paths become code spans. A column with nothing in it is left out.
std::string to_markdown(const Table& table);

/// An indented line, with `content` at a fixed column. Empty if `content` is.
std::string fact_line(std::string_view title, std::string_view content);

}  // namespace etlens
