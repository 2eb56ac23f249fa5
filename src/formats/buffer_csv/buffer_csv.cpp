#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <unordered_map>

#include <etlens/core/error.h>
#include <etlens/formats/buffer_csv/buffer_csv.h>
#include <etlens/formats/buffer_csv/delimited_text.h>

namespace etlens {
namespace {

constexpr std::array<std::string_view, 6> kBufferTitles = {"id",   "lower",     "upper",
                                                           "size", "alignment", "offset"};
constexpr size_t kRequiredBufferTitles = 4;
constexpr int64_t kAnyTime = std::numeric_limits<int64_t>::min();

/// The count of titles if there is no such column.
size_t column_titled(std::string_view title, const std::vector<std::string>& titles) {
  return std::find(titles.begin(), titles.end(), title) - titles.begin();
}

std::string cell_excerpt(std::string_view cell) {
  constexpr size_t kLongest = 40;
  return format("\"{}{}\"", cell.substr(0, kLongest), cell.size() > kLongest ? "..." : "");
}

std::vector<std::string> titles_from(DelimitedRow header) {
  std::vector<std::string>& titles = header.cells;
  for (std::string& title : titles) {
    std::string plain(trimmed(title));
    for (char& c : plain) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (std::count(kBufferTitles.begin(), kBufferTitles.end(), plain) > 0) title = plain;
  }
  for (size_t i = 0; i < kBufferTitles.size(); ++i) {
    const auto count = std::count(titles.begin(), titles.end(), kBufferTitles[i]);
    require(count > 0 || i >= kRequiredBufferTitles, "line {}: no column is called {}", header.line,
            kBufferTitles[i]);
    require(count < 2, "line {}: {} columns are called {}", header.line, count, kBufferTitles[i]);
  }
  return std::move(titles);
}

/// A row's numbers, by the titles of their columns.
class NumberCells {
 public:
  NumberCells(DelimitedRow& row, const std::vector<std::string>& titles)
      : row_(row), titles_(titles) {}

  /// The cell is left in its plainest spelling.
  std::optional<int64_t> optional(std::string_view title, int64_t least) {
    const size_t column = column_titled(title, titles_);
    if (column == titles_.size()) return std::nullopt;
    std::string& cell = row_.cells[column];
    std::string_view digits = trimmed(cell);
    if (digits.empty()) return std::nullopt;
    // Not three zeros, which are a thousand in much of the world.
    for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
      if (digits.ends_with(zeros)) {
        digits.remove_suffix(zeros.size());
        break;
      }
    }
    const std::optional<int64_t> number = parse_integer(digits);
    if (!number) {
      throw Error(format("line {}: {} is {}, not a whole number below 2^63", row_.line, title,
                         cell_excerpt(cell)),
                  "Write plain digits, such as 1048576");
    }
    if (*number < least) {
      throw Error(format("line {}: {} is {}", row_.line, title, *number),
                  format("Make it at least {}", least));
    }
    cell = std::to_string(*number);
    return number;
  }

  int64_t required(std::string_view title, int64_t least) {
    const std::optional<int64_t> number = optional(title, least);
    if (!number) fail("line {}: {} is missing", row_.line, title);
    return *number;
  }

 private:
  DelimitedRow& row_;
  const std::vector<std::string>& titles_;
};

BufferRow buffer_row_from(DelimitedRow row, const std::vector<std::string>& titles) {
  while (row.cells.size() > titles.size() && row.cells.back().empty()) row.cells.pop_back();
  require(row.cells.size() <= titles.size(), "line {}: it has {} cells, but the header has {}",
          row.line, row.cells.size(), titles.size());
  row.cells.resize(titles.size());

  NumberCells numbers(row, titles);
  BufferRow buffer{row.line};
  buffer.lower = numbers.required("lower", kAnyTime);
  buffer.upper = numbers.required("upper", buffer.lower);
  buffer.size = numbers.required("size", 0);
  buffer.alignment = numbers.optional("alignment", 1).value_or(1);
  buffer.offset = numbers.optional("offset", 0);
  buffer.cells = std::move(row.cells);
  return buffer;
}

void require_distinct_ids(const BufferTable& table) {
  const size_t column = column_titled("id", table.titles);
  std::unordered_map<std::string_view, size_t> lines;
  for (const BufferRow& row : table.rows) {
    const std::string& id = row.cells[column];
    const auto [first, is_new] = lines.emplace(id, row.line);
    if (is_new || id.empty()) continue;
    throw Error(
        format("line {}: the id {} is also on line {}", row.line, cell_excerpt(id), first->second),
        "Give each buffer an id of its own");
  }
}

}  // namespace

void BufferTable::set_offsets(std::span<const uint64_t> offsets) {
  const size_t column = column_titled("offset", titles);
  if (column == titles.size()) titles.emplace_back("offset");
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].offset = offsets[i];
    rows[i].cells.resize(titles.size());
    rows[i].cells[column] = std::to_string(offsets[i]);
  }
}

BufferTable read_buffer_csv(const File& file) {
  return in_file(file.name, "Give a .pte, or a CSV file with the columns id,lower,upper,size", [&] {
    std::vector<DelimitedRow> rows = read_delimited(file.bytes.text());
    require(!rows.empty(), "it is empty");
    BufferTable table{titles_from(std::move(rows[0]))};
    table.rows.reserve(rows.size() - 1);
    for (size_t i = 1; i < rows.size(); ++i) {
      table.rows.push_back(buffer_row_from(std::move(rows[i]), table.titles));
    }
    require_distinct_ids(table);
    return table;
  });
}

void write_buffer_csv(const BufferTable& table, const std::string& path) {
  OutputFile file(path);
  file.write(csv_line(table.titles));
  for (const BufferRow& row : table.rows) file.write(csv_line(row.cells));
  file.commit();
}

}  // namespace etlens
