// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

#include <etlens/views/table.h>

namespace etlens::cli {

/// The width and colour of standard output. COLUMNS and NO_COLOR are honoured.
Terminal output_terminal();

/// Throws if it cannot all be written.
void print(std::string_view text);

/// `format` is "csv" or "tsv".
void print_delimited(const Table& table, std::string_view format);

void print_note(std::string_view message);
void print_warning(std::string_view message);
void print_error(std::string_view message);

/// By whichever of the three views `format` asks for. CSV and TSV have no room for the `notes` that
/// the other two include, so with those they are printed apart.
template <class Result, class Text, class Json, class Rows>
void print_as(std::string_view format, const Result& result, Text text, Json json, Rows rows,
              const std::vector<std::string>& notes = {}) {
  if (format == "json") return print(json(result));
  if (format != "csv" && format != "tsv") return print(text(result, output_terminal()));
  print_delimited(rows(result), format);
  for (const std::string& note : notes) print_note(note);
}

}  // namespace etlens::cli
