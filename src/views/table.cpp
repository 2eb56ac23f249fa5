#include <algorithm>
#include <set>
#include <utility>

#include <etlens/core/text.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/table.h>

namespace etlens {
namespace {

constexpr size_t kColumnGap = 2;
constexpr size_t kNarrowestColumn = 8;

struct ColumnLayout {
  size_t index;
  Column::Kind kind;
  size_t width;
};

std::string cell_at(const Row& row, size_t index) {
  return index < row.cells.size() ? printable(row.cells[index]) : std::string();
}

// Takes one column at a time from the widest text.
void narrow_to(std::vector<ColumnLayout>& columns, size_t limit) {
  size_t total = 0;
  for (ColumnLayout& column : columns) {
    if (column.kind != Column::Kind::Number) column.width = std::min(column.width, limit);
    total += column.width + kColumnGap;
  }
  for (; total > limit + kColumnGap; --total) {
    ColumnLayout* widest = nullptr;
    for (ColumnLayout& column : columns) {
      if (column.kind != Column::Kind::Number && column.width > kNarrowestColumn &&
          (widest == nullptr || column.width >= widest->width)) {
        widest = &column;
      }
    }
    if (widest == nullptr) return;
    --widest->width;
  }
}

std::vector<ColumnLayout> lay_out_columns(const Table& table, const Terminal& terminal) {
  std::vector<ColumnLayout> columns;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    size_t width = 0;
    for (const Row& row : table.rows) width = std::max(width, display_width(cell_at(row, i)));
    if (width == 0) continue;
    const Column& column = table.columns[i];
    columns.push_back({i, column.kind, std::max(width, display_width(printable(column.title)))});
  }
  if (terminal.width) narrow_to(columns, *terminal.width);
  return columns;
}

std::string aligned_line(const Row& row, const std::vector<ColumnLayout>& columns,
                         const Terminal& terminal) {
  std::string line;
  size_t spaces = 0;  // Written only before text, or one long cell would cost every row its width.
  for (const ColumnLayout& column : columns) {
    const std::string whole = cell_at(row, column.index);
    const std::string cell = column.kind == Column::Kind::Path ? keep_end(whole, column.width)
                                                               : keep_start(whole, column.width);
    const size_t padding = column.width - display_width(cell);
    const bool is_number = column.kind == Column::Kind::Number;
    if (is_number) spaces += padding;
    if (!cell.empty()) line.append(std::exchange(spaces, 0), ' ').append(cell);
    spaces += kColumnGap + (is_number ? 0 : padding);
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return terminal.width ? keep_start(line, *terminal.width) : line;
}

Row header_of(const Table& table) {
  Row header;
  for (const Column& column : table.columns) header.cells.push_back(column.title);
  return header;
}

}  // namespace

std::string Terminal::bold(const std::string& text) const {
  return has_color ? format("\x1b[1m{}\x1b[0m", text) : text;
}

std::string Terminal::dim(const std::string& text) const {
  return has_color ? format("\x1b[2m{}\x1b[0m", text) : text;
}

std::vector<std::string> distinct_titles(std::vector<std::string> keys,
                                         const std::vector<Column>& others) {
  std::set<std::string> taken;
  for (const Column& column : others) taken.insert(lower_case(column.title));
  for (std::string& key : keys) {
    while (!taken.insert(lower_case(key)).second) key.insert(0, "label_");
  }
  return keys;
}

std::string to_text(const Table& table, const Terminal& terminal) {
  const std::vector<ColumnLayout> columns = lay_out_columns(table, terminal);
  const std::string header = aligned_line(header_of(table), columns, terminal);
  std::string text = header.empty() ? "" : terminal.bold(header) + "\n";
  for (const Row& row : table.rows) {
    const std::string line = aligned_line(row, columns, terminal);
    text += (row.is_dim ? terminal.dim(line) : line) + "\n";
  }
  return text;
}

std::string delimited_cell(std::string_view text, Column::Kind kind, char separator) {
  std::string cell = printable(text);
  const size_t first = cell.find_first_not_of(' ');
  if (kind != Column::Kind::Number && first != std::string::npos &&
      std::string_view("=+-@").find(cell[first]) != std::string_view::npos) {
    cell.insert(0, 1, '\'');
  }
  if (cell.find_first_of({separator, '"'}) == std::string::npos) return cell;
  return format("\"{}\"", join(split(cell, '"'), "\"\""));
}

std::string to_delimited(const Table& table, char separator) {
  std::string text;
  const auto add = [&](const Row& row, bool is_header) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const Column::Kind kind = is_header ? Column::Kind::Name : table.columns[i].kind;
      text += delimited_cell(i < row.cells.size() ? row.cells[i] : "", kind, separator);
      text += i + 1 < table.columns.size() ? separator : '\n';
    }
  };
  add(header_of(table), /*is_header=*/true);
  for (const Row& row : table.rows) add(row, /*is_header=*/false);
  return text;
}

std::string markdown_code(std::string_view text) {
  if (text.empty()) return "";
  const std::string without_ticks = join(split(printable(text), '`'), "\\x60");
  return format("`{}`", join(split(without_ticks, '|'), "\\x7c"));
}

std::string to_markdown(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 2, "|");
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const auto has_cell = [&](const Row& row) {
      return i < row.cells.size() && !row.cells[i].empty();
    };
    if (std::ranges::none_of(table.rows, has_cell)) continue;
    const bool is_number = table.columns[i].kind == Column::Kind::Number;
    lines[0] += format(" {} |", table.columns[i].title);
    lines[1] += is_number ? "--:|" : "---|";
    for (size_t row = 0; row < table.rows.size(); ++row) {
      const std::string cell = has_cell(table.rows[row]) ? table.rows[row].cells[i] : "";
      lines[row + 2] += format(" {} |", is_number ? cell : markdown_code(cell));
    }
  }
  return join(lines, "\n") + "\n";
}

std::string fact_line(std::string_view title, std::string_view content) {
  return content.empty() ? "" : format("  {:<11}{}\n", title, printable(content));
}

}  // namespace etlens
