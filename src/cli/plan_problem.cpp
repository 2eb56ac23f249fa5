#include <algorithm>
#include <filesystem>

#include <etlens/cli/console.h>
#include <etlens/cli/plan_problem.h>
#include <etlens/cli/shared_options.h>
#include <etlens/core/error.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/protected_inputs.h>
#include <etlens/formats/buffer_csv/buffer_csv.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

struct ProblemSummary {
  std::string name;
  size_t buffer_count = 0;
  std::optional<uint64_t> bytes_before;
  uint64_t bytes = 0;
  uint64_t lower_bound = 0;
};

std::vector<planner::Buffer> buffers_in(const BufferTable& table) {
  std::vector<planner::Buffer> buffers;
  buffers.reserve(table.rows.size());
  for (const BufferRow& row : table.rows) {
    buffers.push_back({row.lower, row.upper, row.size, row.alignment});
  }
  return buffers;
}

/// The arena that the table's own offsets need, if every row has one.
std::optional<uint64_t> arena_bytes_in(const BufferTable& table) {
  std::optional<uint64_t> bytes;
  for (const BufferRow& row : table.rows) {
    if (!row.offset) return std::nullopt;
    bytes = std::max(bytes.value_or(0), *row.offset + row.size);
  }
  return bytes;
}

/// These suggest lifetimes that include their end, for which the plan would be wrong.
void warn_of_empty_lifetimes(const BufferTable& table, const std::string& name) {
  const auto row = std::find_if(table.rows.begin(), table.rows.end(), [](const BufferRow& x) {
    return x.lower == x.upper && x.size > 0;
  });
  if (row == table.rows.end()) return;
  print_warning(
      format("{}: line {}: upper equals lower, so the buffer is never alive and gets no "
             "room. If your lifetimes include their end, add 1 to every upper.",
             name, row->line));
}

std::string delimited_rows(const BufferTable& buffers, char separator) {
  Table table;
  for (size_t i = 0; i < buffers.titles.size(); ++i) {
    const bool is_numeric =
        std::all_of(buffers.rows.begin(), buffers.rows.end(),
                    [&](const BufferRow& row) { return parse_integer(row.cells[i]).has_value(); });
    table.columns.push_back(
        {buffers.titles[i], is_numeric ? Column::Kind::Number : Column::Kind::Name});
  }
  for (const BufferRow& row : buffers.rows) table.add(row.cells);
  return to_delimited(table, separator);
}

std::string problem_json(const ProblemSummary& summary) {
  return json_document([&](JsonWriter& json) {
    json.objects("methods", std::span(&summary, 1), [&](const ProblemSummary& x) {
      json.field("name", x.name);
      json.field("buffer_count", x.buffer_count);
      json.field("arena_bytes_before", x.bytes_before);
      json.field("arena_bytes", x.bytes);
      json.field("lower_bound_bytes", x.lower_bound);
    });
  });
}

std::string problem_text(const ProblemSummary& summary) {
  constexpr Column::Kind kNumber = Column::Kind::Number;
  Table table{{{"Problem"},
               {"Buffers", kNumber},
               {"Bytes before", kNumber},
               {"Arena bytes", kNumber},
               {"Lower bound", kNumber},
               {"Above it", kNumber}}};
  const double excess = static_cast<double>(summary.bytes - summary.lower_bound) /
                        static_cast<double>(std::max<uint64_t>(summary.lower_bound, 1));
  table.add({summary.name, with_commas(summary.buffer_count),
             summary.bytes_before ? with_commas(*summary.bytes_before) : "",
             with_commas(summary.bytes), with_commas(summary.lower_bound), percent(excess)});
  return to_text(table, output_terminal());
}

std::string why_no_fit(const ProblemSummary& summary, uint64_t capacity) {
  if (summary.lower_bound > capacity) {
    return format("No plan fits {} bytes, because {} are alive at once.", with_commas(capacity),
                  with_commas(summary.lower_bound));
  }
  return format("Found no plan that fits {} bytes; the smallest found takes {}.",
                with_commas(capacity), with_commas(summary.bytes));
}

}  // namespace

ExitStatus plan_problem(const ProblemRequest& request) {
  const std::string& path = request.file.name;
  ProtectedInputs inputs;
  inputs.add(path);
  inputs.require_none_at(request.output_path);
  BufferTable table = read_buffer_csv(request.file);
  for (const size_t line : table.total_lines) {
    print_note(format("{}: line {} is a row of totals, so it was left out.", path, line));
  }
  warn_of_empty_lifetimes(table, path);
  const planner::Plan plan = in_file(
      path, "Check the sizes", [&] { return planner::plan(buffers_in(table), request.options); });
  const ProblemSummary summary{std::filesystem::path(path).stem().string(), table.rows.size(),
                               arena_bytes_in(table), plan.size, plan.lower_bound};
  const uint64_t capacity = request.options.capacity.value_or(plan.size);
  const bool fits = plan.size <= capacity;
  const bool writes = fits && !request.output_path.empty();
  table.set_offsets(plan.offsets);
  if (writes) write_buffer_csv(table, request.output_path);

  if (request.format == "json") {
    print(problem_json(summary));
  } else if (request.format == "csv" || request.format == "tsv") {
    if (fits) print(delimited_rows(table, separator_in(request.format)));
  } else {
    print(problem_text(summary));
    if (writes) print(format("\nWrote {}.\n", printable(request.output_path)));
  }
  if (fits) return ExitStatus::Fine;
  print_note(why_no_fit(summary, capacity));
  return ExitStatus::FoundSomething;
}

}  // namespace etlens::cli
