#include <bit>
#include <filesystem>

#include <etlens/commands/commands.h>
#include <etlens/core/optional.h>
#include <etlens/formats/pte/pte_patcher.h>

namespace etlens::commands {
namespace {

PlanReport plan_program(const std::vector<FileSource>& sources, const PlanRequest& request,
                        const planner::Options& options) {
  const InputFiles files = program_files(sources);
  const File file = files.program_file();
  const std::optional<Record> record = files.record();
  files.require_no_input_but_program_at(request.output);
  Program program = load_program(file);
  if (!request.method.empty()) program.method(request.method);

  PlanReport report;
  for (MethodPlan& method :
       plan_memory(program, pointer_to(record), {options, request.alignment})) {
    if (!request.method.empty() && method.name != request.method) continue;
    const uint64_t bytes = method.total(&ArenaPlan::bytes);
    if (report.misfit.empty() && bytes > request.capacity.value_or(bytes)) {
      report.misfit =
          format("{} needs {} bytes, and does not fit in {}{}", method.name, bytes,
                 *request.capacity, request.output.empty() ? "" : ", so nothing was written");
    }
    report.methods.push_back(std::move(method));
  }
  if (!request.output.empty() && report.misfit.empty()) {
    write_pte_with_plan(file, program, request.output);
  }
  return report;
}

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

void report_doubtful_rows(const BufferTable& table, const std::string& path,
                          const Messages& messages) {
  for (const size_t line : table.total_lines) {
    messages.note(format("{}: line {} is a row of totals, so it was left out.", path, line));
  }
  // An empty lifetime suggests that all include their end, for which the plan would be wrong.
  const auto row = std::find_if(table.rows.begin(), table.rows.end(), [](const BufferRow& x) {
    return x.lower == x.upper && x.size > 0;
  });
  if (row == table.rows.end()) return;
  messages.warn(
      format("{}: line {}: upper equals lower, so the buffer is never alive and gets no "
             "room. If your lifetimes include their end, add 1 to every upper.",
             path, row->line));
}

std::string misfit_of(const planner::Plan& plan, uint64_t capacity) {
  if (plan.size <= capacity) return "";
  if (plan.lower_bound > capacity) {
    return format("No plan fits {} bytes, because {} are alive at once", with_commas(capacity),
                  with_commas(plan.lower_bound));
  }
  return format("Found no plan that fits {} bytes; the smallest found takes {}",
                with_commas(capacity), with_commas(plan.size));
}

PlanReport plan_csv(const File& file, const std::string& output, const planner::Options& options,
                    const Messages& messages) {
  ProtectedInputs inputs;
  inputs.add(file.name);
  inputs.require_none_at(output);
  BufferTable table = read_buffer_csv(file);
  report_doubtful_rows(table, file.name, messages);
  const planner::Plan plan = in_file(file.name, "Check the sizes",
                                     [&] { return planner::plan(buffers_in(table), options); });
  const std::optional<uint64_t> bytes_before = arena_bytes_in(table);
  table.set_offsets(plan.offsets);
  PlanReport report{.misfit = misfit_of(plan, options.capacity.value_or(plan.size))};
  if (!output.empty() && report.misfit.empty()) write_buffer_csv(table, output);
  report.table = TablePlan{std::filesystem::path(file.name).stem().string(), std::move(table),
                           bytes_before, plan.size, plan.lower_bound};
  return report;
}

}  // namespace

PlanReport plan(const PlanRequest& request, const Messages& messages) {
  require(request.time_limit >= 0, "--time-limit cannot be {}", request.time_limit);
  const uint64_t alignment = request.alignment.value_or(kDefaultAlignment);
  require(std::has_single_bit(alignment) && alignment >= 8 && alignment <= 1 << 20,
          "--alignment must be a power of two from 8 to 1048576");
  planner::Options options{.capacity = request.capacity};
  if (request.time_limit > 0) options.time_limit_seconds = request.time_limit;

  if (request.files.size() != 1 || is_folder(request.files[0])) {
    return plan_program(request.files, request, options);
  }
  const File file = open_source(request.files[0]);  // Once, as it may be a pipe.
  if (kind_of(file) != FileKind::Unknown) return plan_program({file}, request, options);
  return plan_csv(file, request.output, options, messages);
}

}  // namespace etlens::commands
