#include <algorithm>

#include <etlens/core/error.h>
#include <etlens/formats/buffer_csv/delimited_text.h>
#include <etlens/formats/text_file.h>

namespace etlens {
namespace {

constexpr const char* kSaveAsUtf8 = "Give a .pte, or save the table as CSV in UTF-8";

class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool is_done() const { return rest_.empty(); }

  DelimitedRow read_row() {
    DelimitedRow row{line_};
    do {
      row.cells.push_back(read_cell());
    } while (skip(separator_));
    skip('\r');
    skip('\n');
    ++line_;
    return row;
  }

 private:
  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// The length of the space, tab or no-break space at one end of the text, or 0.
  size_t space_at(std::string_view text, bool at_end) const {
    for (const std::string_view space : {" ", "\t", "\xC2\xA0"}) {
      const bool is_there = at_end ? text.ends_with(space) : text.starts_with(space);
      if (is_there && space[0] != separator_) return space.size();
    }
    return 0;
  }

  std::string read_cell() {
    while (const size_t length = space_at(rest_, false)) rest_.remove_prefix(length);
    std::string cell = skip('"') ? read_quoted() : "";
    const char ends[] = {separator_, '\r', '\n'};
    std::string_view plain = rest_.substr(0, rest_.find_first_of(ends, 0, sizeof ends));
    rest_.remove_prefix(plain.size());
    while (const size_t length = space_at(plain, true)) plain.remove_suffix(length);
    return cell.append(plain);
  }

  std::string read_quoted() {
    std::string cell;
    while (true) {
      const size_t quote = rest_.find('"');
      require(quote != std::string_view::npos, "line {}: a quote is never closed", line_);
      cell += rest_.substr(0, quote);
      rest_.remove_prefix(quote + 1);
      if (!skip('"')) break;
      cell += '"';
    }
    line_ += std::count(cell.begin(), cell.end(), '\n');
    return cell;
  }

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
};

struct Header {
  size_t score = 0;
  char separator = ',';
  size_t line = 0;
};

Header find_header(std::string_view text, const HeaderScore& score_of) {
  constexpr size_t kRowsSearched = 100;
  Header best;
  for (const char separator : {',', ';', '\t'}) {
    RowReader reader(text, separator);
    try {
      for (size_t i = 0; i < kRowsSearched && !reader.is_done(); ++i) {
        const DelimitedRow row = reader.read_row();
        if (const size_t score = score_of(row); score > best.score)
          best = {score, separator, row.line};
      }
    } catch (const Error&) {
      continue;  // With the right separator, reading the rows reports it.
    }
  }
  return best;
}

}  // namespace

DelimitedTable read_delimited(std::string_view bytes, const HeaderScore& score_of) {
  const std::string text = in_file("", kSaveAsUtf8, [&] { return decoded_text(bytes); });
  const Header header = find_header(text, score_of);
  DelimitedTable table;
  for (RowReader reader(text, header.separator); !reader.is_done();) {
    DelimitedRow row = reader.read_row();
    const bool is_blank =
        std::ranges::all_of(row.cells, [](const std::string& cell) { return cell.empty(); });
    if (!is_blank) (row.line < header.line ? table.preamble : table.rows).push_back(std::move(row));
  }
  return table;
}

std::string csv_line(const std::vector<std::string>& cells) {
  const auto quoted_if_needed = [](const std::string& cell) {
    const bool is_plain = cell.find_first_of(",;\t\"\r\n") == std::string::npos &&
                          !cell.starts_with(' ') && !cell.ends_with(' ');
    return is_plain ? cell : format("\"{}\"", join(split(cell, '"'), "\"\""));
  };
  return join(cells, ",", quoted_if_needed) + "\n";
}

}  // namespace etlens
