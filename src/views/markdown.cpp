#include <algorithm>

#include <etlens/core/text.h>
#include <etlens/views/markdown.h>
#include <etlens/views/plain_text.h>

namespace etlens {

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
    if (std::none_of(table.rows.begin(), table.rows.end(), has_cell)) continue;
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

}  // namespace etlens
