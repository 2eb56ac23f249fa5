// A comparison as JSON and as delimited rows, with nothing rounded or left out.
#include <etlens/core/text.h>
#include <etlens/views/comparison_view.h>
#include <etlens/views/value_view.h>

namespace etlens {
namespace {

void write_node_run_fields(auto& json, const NodeRun& where) {
  json.text_or_null("node", where.node);
  json.text_or_null("op", where.op);
  json.field("debug_handle",
             where.debug_handle != 0 ? std::optional(where.debug_handle) : std::nullopt);
  json.field("instruction", where.instruction);
  json.field("iteration", where.iteration);
  json.field("module", where.module);
  json.text_or_null("source", where.source.location());
  json.field("delegated", where.is_delegated);
}

void write_metric_fields(auto& json, const std::optional<Deviation>& deviation) {
  json.field("max_abs_error", member_of(deviation, &Deviation::max_abs_error));
  json.field("max_rel_error", member_of(deviation, &Deviation::max_rel_error));
  json.field("mse", member_of(deviation, &Deviation::mse));
  json.field("snr_db", member_of(deviation, &Deviation::snr_db));
  json.field("cosine", member_of(deviation, &Deviation::cosine));
}

void write_divergence_fields(JsonWriter& json, const Divergence& divergence) {
  json.field("kind", name_of(divergence.kind));
  write_node_run_fields(json, divergence.where);
  json.field("call", divergence.call);
  json.field("message", divergence.message);
  json.object_or_null("worst", divergence.worst, [&](const WorstElement& worst) {
    json.field("index", worst.index);
    json.field("actual", worst.actual);
    json.field("expected", worst.expected);
  });
  json.object_or_null("cause", divergence.cause, [&](const Cause& cause) {
    json.field("kind", name_of(cause.kind));
    json.field("message", cause.message);
    json.text_or_null("name", cause.name);
    json.field("instruction", cause.instruction);
    json.field("fraction", cause.fraction);
  });
}

void write_compared_row_fields(auto& json, const ComparedRow& row) {
  write_node_run_fields(json, row.where);
  json.field("result", row.result);
  json.field("status", name_of(row.status));
  json.field("dtype", name_of(row.dtype));
  json.field("shape", row.shape);
  write_metric_fields(json, row.deviation);
  json.field("new_error", row.new_error);
  json.field("tolerance", row.tolerance);
  json.field("nan_count", row.nan_count);
  json.field("inf_count", row.inf_count);
}

}  // namespace

std::string comparison_json(const Comparison& comparison) {
  return json_document([&](JsonWriter& json) {
    const std::vector<Divergence>& divergences = comparison.divergences;
    const auto write_divergence = [&](const Divergence& divergence) {
      write_divergence_fields(json, divergence);
    };
    json.field("verdict", comparison.verdict);
    json.field("passed", comparison.passed());
    json.object_or_null("first_divergence", divergences.empty() ? nullptr : &divergences.front(),
                        write_divergence);
    json.objects("divergences", divergences, write_divergence);
    json.field("call", comparison.call);
    json.objects("rows", comparison.rows,
                 [&](const ComparedRow& row) { write_compared_row_fields(json, row); });
    json.objects("calls", comparison.calls, [&](const ComparedCall& call) {
      json.field("method", call.method);
      json.field("inputs", call.inputs);
      json.field("checked", call.checked);
      json.field("unchecked", call.unchecked);
      json.field("diverges", call.diverges);
    });
    json.objects("outputs", comparison.outputs, [&](const ComparedOutput& output) {
      json.field("call", output.call);
      json.field("index", output.index);
      json.field("reference", output.reference);
      write_metric_fields(json, output.deviation);
      json.field("passed", output.passed);
    });
    json.field("notes", comparison.notes);
  });
}

Table comparison_table(const Comparison& comparison) {
  RowWriter rows({"node",     "op",     "debug_handle",  "instruction",   "iteration",
                  "result",   "module", "source",        "delegated",     "status",
                  "dtype",    "shape",  "max_abs_error", "max_rel_error", "mse",
                  "snr_db",   "cosine", "new_error",     "tolerance",     "nan_count",
                  "inf_count"});
  for (const ComparedRow& row : comparison.rows) write_compared_row_fields(rows.new_row(), row);
  return rows.table;
}

}  // namespace etlens
