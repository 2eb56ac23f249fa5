#include <algorithm>
#include <array>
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
  return std::ranges::find(titles, title) - titles.begin();
}

std::string cell_excerpt(std::string_view cell) {
  constexpr size_t kLongest = 40;
  return format("\"{}{}\"", cell.substr(0, kLongest), cell.size() > kLongest ? "..." : "");
}

std::string lower_case_cell(std::string_view cell) { return lower_case(trimmed(cell)); }

size_t count_required_titles(const DelimitedRow& row) {
  const auto is_there = [&](std::string_view title) {
    return std::ranges::any_of(
        row.cells, [&](const std::string& cell) { return lower_case_cell(cell) == title; });
  };
  return std::count_if(kBufferTitles.begin(), kBufferTitles.begin() + kRequiredBufferTitles,
                       is_there);
}

void require_no_buffer_in(const std::vector<DelimitedRow>& preamble) {
  const auto is_number = [](const std::string& cell) { return parse_integer(cell).has_value(); };
  for (const DelimitedRow& row : preamble) {
    if (std::ranges::count_if(row.cells, is_number) < 3) continue;
    throw Error(format("line {}: it looks like a buffer, but is above the header", row.line),
                "Move it below the header, or delete it");
  }
}

std::vector<std::string> titles_from(DelimitedRow header) {
  std::vector<std::string>& titles = header.cells;
  for (std::string& title : titles) {
    const std::string plain = lower_case_cell(title);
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

std::optional<int64_t> whole_number_in(std::string_view cell) {
  std::string_view digits = trimmed(cell);
  // Not three zeros, which are a thousand in much of the world.
  for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
    if (digits.ends_with(zeros)) {
      digits.remove_suffix(zeros.size());
      break;
    }
  }
  return parse_integer(digits);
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
    if (trimmed(cell).empty()) return std::nullopt;
    const std::optional<int64_t> number = whole_number_in(cell);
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

/// Tells a spreadsheet's totals and subtotals from buffers, which may be called "sum" or "total"
/// too.
class TotalsFinder {
 public:
  explicit TotalsFinder(const std::vector<std::string>& titles) : titles_(titles) {}

  void add(const BufferRow& row) {
    all_.add(row);
    group_.add(row);
  }

  bool is_total(const DelimitedRow& row) {
    const auto number = [&](std::string_view title) {
      const size_t column = column_titled(title, titles_);
      return column < row.cells.size() ? whole_number_in(row.cells[column]) : std::nullopt;
    };
    const std::optional<int64_t> lower = number("lower");
    const std::optional<int64_t> upper = number("upper");
    const std::optional<int64_t> size = number("size");
    const Sums* sums = all_.has_size(size) ? &all_ : group_.has_size(size) ? &group_ : nullptr;
    if (lower && upper) {
      if (sums == nullptr || !has_label(row)) return false;
      if (!sums->has_times(*lower, *upper)) return refuse_unless_named_like_a_buffer(row);
    } else if (lower || upper) {
      if (sums == nullptr || !has_label(row)) return false;
    } else if (!has_label(row) && (sums == nullptr || sums->count < 2)) {
      return false;
    }
    group_ = {};
    return true;
  }

 private:
  struct Sums {
    size_t count = 0;
    uint64_t lower = 0;  // Unsigned, so that they may wrap.
    uint64_t upper = 0;
    uint64_t size = 0;

    void add(const BufferRow& row) {
      *this = {count + 1, lower + row.lower, upper + row.upper, size + row.size};
    }
    bool has_size(std::optional<int64_t> total) const {
      return count > 0 && total == static_cast<int64_t>(size);
    }
    bool has_times(uint64_t lowers, uint64_t uppers) const {
      return lowers == lower && uppers == upper;
    }
  };

  static bool has_label(const DelimitedRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      const std::string text = lower_case_cell(cell);
      return text.find("total") != std::string::npos || text.starts_with("sum") ||
             text.starts_with("gesamt");
    });
  }

  // Its size is that of all above it, but it has a lifetime. Code writes names such as sum_1.
  bool refuse_unless_named_like_a_buffer(const DelimitedRow& row) const {
    const size_t column = column_titled("id", titles_);
    const std::string id = column < row.cells.size() ? row.cells[column] : "";
    if (!id.empty() && id != "total" && id == lower_case_cell(id)) return false;
    throw Error(format("line {}: {} may be a buffer, or the total of the rows above it", row.line,
                       cell_excerpt(id)),
                "Delete the row, or give the buffer another id");
  }

  const std::vector<std::string>& titles_;
  Sums all_;
  Sums group_;  // Since the last total.
};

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
    DelimitedTable text = read_delimited(file.bytes.text(), count_required_titles);
    std::vector<DelimitedRow>& rows = text.rows;
    require(!rows.empty(), "it is empty");
    BufferTable table{titles_from(std::move(rows[0]))};
    require_no_buffer_in(text.preamble);
    table.rows.reserve(rows.size() - 1);
    TotalsFinder totals(table.titles);
    for (size_t i = 1; i < rows.size(); ++i) {
      if (totals.is_total(rows[i])) {
        table.total_lines.push_back(rows[i].line);
      } else {
        totals.add(table.rows.emplace_back(buffer_row_from(std::move(rows[i]), table.titles)));
      }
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
