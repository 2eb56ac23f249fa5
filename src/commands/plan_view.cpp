#include <etlens/commands/result_views.h>
#include <etlens/core/json_writer.h>
#include <etlens/views/plan_view.h>

namespace etlens::commands {

std::string plan_report_text(const PlanReport& report, const Terminal& terminal) {
  if (!report.table) return plan_text(report.methods, terminal);
  using enum Column::Kind;
  const TablePlan& plan = *report.table;
  Table table{{{"Problem"},
               {"Buffers", Number},
               {"Bytes before", Number},
               {"Arena bytes", Number},
               {"Lower bound", Number},
               {"Above it", Number}}};
  const double excess = static_cast<double>(plan.bytes - plan.lower_bound) /
                        static_cast<double>(std::max<uint64_t>(plan.lower_bound, 1));
  table.add({plan.name, with_commas(plan.table.rows.size()),
             plan.bytes_before ? with_commas(*plan.bytes_before) : "", with_commas(plan.bytes),
             with_commas(plan.lower_bound), percent(excess)});
  return to_text(table, terminal);
}

std::string plan_report_json(const PlanReport& report) {
  if (!report.table) return plan_json(report.methods);
  return json_document([&](JsonWriter& json) {
    json.objects("methods", std::span(&*report.table, 1), [&](const TablePlan& plan) {
      json.field("name", plan.name);
      json.field("buffer_count", plan.table.rows.size());
      json.field("arena_bytes_before", plan.bytes_before);
      json.field("arena_bytes", plan.bytes);
      json.field("lower_bound_bytes", plan.lower_bound);
    });
  });
}

Table plan_report_table(const PlanReport& report) {
  if (!report.table) return plan_table(report.methods);
  const BufferTable& buffers = report.table->table;
  Table table;
  for (size_t i = 0; i < buffers.titles.size(); ++i) {
    const bool is_numeric =
        std::all_of(buffers.rows.begin(), buffers.rows.end(),
                    [&](const BufferRow& row) { return parse_integer(row.cells[i]).has_value(); });
    table.columns.push_back(
        {buffers.titles[i], is_numeric ? Column::Kind::Number : Column::Kind::Name});
  }
  for (const BufferRow& row : buffers.rows) table.add(row.cells);
  return table;
}

}  // namespace etlens::commands
