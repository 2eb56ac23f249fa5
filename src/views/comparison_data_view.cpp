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

void write_layer_fields(auto& json, const LayerLoss& layer) {
  json.field("name", layer.name);
  json.field("module", layer.module);
  json.field("node", layer.node);
  json.field("op", layer.op);
  json.field("scheme", layer.scheme);
  json.field("cost_db", layer.cost_db);
  json.field("weight_share", member_of(layer.weights, &LayerLoss::Part::share));
  json.field("activation_share", member_of(layer.activations, &LayerLoss::Part::share));
  json.field("weight_snr_db", member_of(layer.weights, &LayerLoss::Part::snr_db));
  json.field("activation_snr_db", member_of(layer.activations, &LayerLoss::Part::snr_db));
  json.text_or_null("input_from", layer.input_from);
}

void write_compared_output_fields(auto& json, const ComparedOutput& output) {
  json.field("call", output.call);
  json.field("index", output.index);
  json.field("reference", output.reference);
  write_metric_fields(json, output.deviation);
}

// What a comparison of outputs alone has in place of rows.
Table layers_or_outputs_table(const Comparison& comparison) {
  if (comparison.layers.empty()) {
    RowWriter rows({"call", "index", "reference", "max_abs_error", "max_rel_error", "mse", "snr_db",
                    "cosine"});
    for (const ComparedOutput& output : comparison.outputs)
      write_compared_output_fields(rows.new_row(), output);
    return rows.table;
  }
  RowWriter rows({"name", "module", "node", "op", "scheme", "cost_db", "weight_share",
                  "activation_share", "weight_snr_db", "activation_snr_db", "input_from"});
  for (const LayerLoss& layer : comparison.layers) write_layer_fields(rows.new_row(), layer);
  return rows.table;
}

template <class Writer>
void write_position_fields(Writer& out, const ComparedPosition& compared) {
  out.field("text", compared.text);
  out.field("position", compared.position);
  out.field("token", compared.token);
  out.field("top", compared.top);
  out.field("expected_top", compared.expected_top);
  out.field("kl", compared.kl);
  out.field("snr_db", compared.snr_db);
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
      write_compared_output_fields(json, output);
      json.field("passed", output.passed);
    });
    const Agreement& agreement = comparison.agreement;
    json.text_or_null("reference", agreement.reference);
    json.field("snr_db", agreement.snr_db);
    json.field("same_top", agreement.same_top);
    json.field("kl", agreement.kl);
    json.field("min_snr", comparison.budget.min_snr_db);
    json.field("min_same_top", comparison.budget.min_same_top);
    json.objects("layers", comparison.layers,
                 [&](const LayerLoss& layer) { write_layer_fields(json, layer); });
    json.objects("positions", comparison.positions,
                 [&](const ComparedPosition& each) { write_position_fields(json, each); });
    json.object_or_null("parting", comparison.parting, [&](const Parting& parting) {
      write_position_fields(json, parting.at);
      const NodeRun where = parting.where.value_or(NodeRun());
      json.text_or_null("node", where.node);
      json.text_or_null("op", where.op);
      json.text_or_null("module", where.module);
      json.text_or_null("source", where.source.location());
    });
    json.field("notes", comparison.notes);
  });
}

Table comparison_table(const Comparison& comparison) {
  if (comparison.rows.empty() && !comparison.positions.empty()) {
    RowWriter rows({"text", "position", "token", "top", "expected_top", "kl", "snr_db"});
    for (const ComparedPosition& each : comparison.positions)
      write_position_fields(rows.new_row(), each);
    return rows.table;
  }
  if (comparison.rows.empty() && comparison.budget.is_set())
    return layers_or_outputs_table(comparison);
  RowWriter rows({"node",     "op",     "debug_handle",  "instruction",   "iteration",
                  "result",   "module", "source",        "delegated",     "status",
                  "dtype",    "shape",  "max_abs_error", "max_rel_error", "mse",
                  "snr_db",   "cosine", "new_error",     "tolerance",     "nan_count",
                  "inf_count"});
  for (const ComparedRow& row : comparison.rows) write_compared_row_fields(rows.new_row(), row);
  return rows.table;
}

}  // namespace etlens
