// A diff for programs to read.
#include <array>

#include <etlens/analysis/diff/budget.h>
#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/json_writer.h>
#include <etlens/core/text.h>
#include <etlens/views/diff_view.h>

namespace etlens {
namespace {

template <class T>
void write_old_and_new(JsonWriter& json, std::string_view name, const OldAndNew<T>& figure) {
  json.key(name).object([&] {
    json.field("old", figure.before);
    json.field("new", figure.after);
  });
}

void write_latency_change(JsonWriter& json, const LatencyChange& change) {
  json.field("old", change.median.before);
  json.field("new", change.median.after);
  json.field("verdict", name_of(change.verdict));
}

void write_method_diff(JsonWriter& json, const MethodDiff& method) {
  json.field("name", method.name);
  write_old_and_new(json, "operators", method.operators);
  write_old_and_new(json, "delegated_operators", method.delegated_operators);
  write_old_and_new(json, "delegate_calls", method.delegate_calls);
  write_old_and_new(json, "arena_bytes", method.arena_bytes);
  json.objects("changes", method.changes, [&](const GraphChange& change) {
    json.field("kind", name_of(change.kind));
    json.field("modules", change.modules);
    json.field("nodes", change.nodes);
    json.field("ops", change.ops);
    json.field("detail", change.detail);
  });
  const auto write_latency = [&](const LatencyDiff& latency) {
    json.text_or_null("shapes", latency.shapes);
    write_latency_change(json, latency.total);
    json.field("old_runs", latency.old_runs);
    json.field("new_runs", latency.new_runs);
    json.field("old_unfinished", latency.old_unfinished);
    json.field("new_unfinished", latency.new_unfinished);
    json.field("machine_factor", latency.machine_factor);
    json.object_or_null("turns", latency.turns, [&](const TurnTimes& turns) {
      json.field("ratio", turns.ratio);
      json.field("low", turns.low);
      json.field("high", turns.high);
      json.field("rounds", turns.rounds);
    });
    json.objects("layers", latency.layers, [&](const LayerLatency& layer) {
      json.field("name", layer.name);
      json.text_or_null("old_name", layer.old_name);
      write_latency_change(json, layer.time);
    });
  };
  json.object_or_null("latency", method.latency, write_latency);
  json.objects("other_shapes", method.other_shapes, write_latency);
}

void write_weight_change(JsonWriter& json, const WeightChange& weight) {
  const std::optional<Deviation>& off = weight.deviation;
  json.field("name", weight.name);
  json.field("module", weight.module);
  json.field("type", weight.type);
  json.text_or_null("old_type", weight.old_type);
  json.field("max_abs_error", off ? std::optional(off->max_abs_error) : std::nullopt);
  json.field("snr_db", off ? std::optional(off->snr_db) : std::nullopt);
  json.field("nan_count", weight.non_finite.nan);
  json.field("inf_count", weight.non_finite.inf);
}

}  // namespace

std::string name_of(GraphChange::Kind kind) {
  constexpr std::array kNames = {"inserted", "removed", "changed", "delegation"};
  return kNames[static_cast<size_t>(kind)];
}

std::string name_of(SpeedVerdict verdict) {
  constexpr std::array kNames = {"within_noise", "slower",   "faster",
                                 "too_few_runs", "only_old", "only_new"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string name_of(BudgetCheck::Status status) {
  constexpr std::array kNames = {"met",          "exceeded",        "within_noise", "too_few_runs",
                                 "failed_calls", "missing_weights", "not_measured"};
  return kNames[static_cast<size_t>(status)];
}

std::string diff_json(const BuildDiff& diff) {
  return json_document([&](JsonWriter& json) {
    write_old_and_new(json, "file_bytes", diff.file_bytes);
    json.field("unit", name_of(diff.unit));
    json.objects("methods", diff.methods,
                 [&](const MethodDiff& method) { write_method_diff(json, method); });
    if (diff.weights) {
      json.objects("weights", *diff.weights,
                   [&](const WeightChange& weight) { write_weight_change(json, weight); });
    } else {
      json.field("weights", std::nullopt);
    }
    json.objects("budgets", diff.budgets, [&](const BudgetCheck& check) {
      json.field("subject", name_of(check.subject));
      json.text_or_null("method", check.method);
      json.field("budget", check.budget);
      json.field("limit", check.limit);
      json.field("value", check.value);
      json.field("status", name_of(check.status));
      json.text_or_null("reason", check.reason);
    });
    json.field("notes", diff.notes);
  });
}

Table diff_table(const BuildDiff& diff) {
  constexpr auto kNumber = Column::Kind::Number;
  Table table{{{"method"}, {"kind"}, {"name"}, {"old", kNumber}, {"new", kNumber}, {"detail"}}};
  const auto add = [&](const std::string& method, const char* kind, const std::string& name,
                       const auto& figure, const std::string& detail) {
    table.add(
        {method, kind, name, exact_or_blank(figure.before), exact_or_blank(figure.after), detail});
  };
  add("", "total", "file_bytes", diff.file_bytes, "");
  for (const MethodDiff& method : diff.methods) {
    add(method.name, "total", "operators", method.operators, "");
    add(method.name, "total", "delegated_operators", method.delegated_operators, "");
    add(method.name, "total", "delegate_calls", method.delegate_calls, "");
    add(method.name, "total", "arena_bytes", method.arena_bytes, "");
    for (const GraphChange& change : method.changes) {
      table.add({method.name, name_of(change.kind),
                 join(change.modules.empty() ? change.nodes : change.modules), "", "",
                 format("{}: {}", join(change.ops), change.detail)});
    }
    const auto add_latency = [&](const LatencyDiff& latency) {
      const std::string name = with_shapes(method.name, latency.shapes);
      add(name, "total", format("latency_{}", name_of(diff.unit)), latency.total.median,
          name_of(latency.total.verdict));
      for (const LayerLatency& layer : latency.layers) {
        add(name, "layer", layer.name, layer.time.median, name_of(layer.time.verdict));
      }
    };
    if (method.latency) add_latency(*method.latency);
    std::ranges::for_each(method.other_shapes, add_latency);
  }
  for (const WeightChange& weight : diff.weights.value_or(std::vector<WeightChange>())) {
    const int64_t nans = weight.non_finite.nan;
    table.add({"", "weight", weight.name, "", "",
               format("{}{}", weight.old_type.empty() ? "new" : "changed",
                      nans > 0 ? ", " + counted(nans, "NaN") : "")});
  }
  for (const BudgetCheck& check : diff.budgets) {
    table.add({check.method, "budget", std::string(name_of(check.subject)), "",
               exact_or_blank(check.value), name_of(check.status)});
  }
  return table;
}

}  // namespace etlens
