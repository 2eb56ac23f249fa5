#include <etlens/commands/recipe_file.h>
#include <etlens/commands/result_views.h>
#include <etlens/views/plain_text.h>

namespace etlens::commands {
namespace {

using quantizer::LayerReport;
using JudgedOn = quantizer::Report::JudgedOn;

constexpr size_t kListedLayers = 10;

std::string bytes_with_commas(uint64_t bytes) { return with_commas(static_cast<int64_t>(bytes)); }

std::string_view judged_on_key(JudgedOn judged_on) {
  if (judged_on == JudgedOn::Nothing) return "nothing";
  return judged_on == JudgedOn::Example ? "example" : "held_out_samples";
}

std::string judged_on_text(const quantizer::Report& report) {
  if (report.judged_on == JudgedOn::Nothing) {
    return "nothing, so its accuracy is unknown. Give real inputs with --calibrate";
  }
  if (report.judged_on == JudgedOn::Example) {
    return "the export's example alone. Give real inputs with --calibrate";
  }
  return format("{}, after fitting to {} more", counted(report.judged_samples, "held-out sample"),
                report.fitted_samples);
}

std::string budget_text(const quantizer::Report& report) {
  const quantizer::Budget& budget = report.budget;
  std::vector<std::string> limits;
  if (budget.min_snr_db) limits.push_back(format("SNR at least {} dB", *budget.min_snr_db));
  if (budget.max_kl) limits.push_back(format("KL at most {}", *budget.max_kl));
  if (budget.max_bytes) {
    limits.push_back(format("at most {} bytes", bytes_with_commas(*budget.max_bytes)));
  }
  if (limits.empty()) return "none";
  return format("{}{}: {}", join(limits), report.has_default_budget ? " (the default)" : "",
                report.meets_budget ? "met" : "not met");
}

std::string scheme_counts_text(const std::vector<LayerReport>& layers) {
  std::map<Scheme, size_t> counts;
  for (const LayerReport& layer : layers) ++counts[layer.scheme];
  if (counts.empty()) return "none that can be quantized";
  return join(counts, ", ", [](const auto& entry) {
    return format("{} {}", entry.second, name_of(entry.first));
  });
}

std::string layers_text(const quantizer::Report& report, const Terminal& terminal) {
  if (report.layers.empty()) return {};
  using enum Column::Kind;
  Table table{{{"layer", Path},
               {"scheme"},
               {"bytes", Number},
               {"in float", Number},
               {report.has_estimated_costs ? "estimated cost, dB" : "cost, dB", Number}}};
  const size_t listed = std::min(report.layers.size(), kListedLayers);
  for (const LayerReport& layer : std::span(report.layers).first(listed)) {
    table.add({layer.name, std::string(name_of(layer.scheme)), bytes_with_commas(layer.bytes),
               bytes_with_commas(layer.float_bytes),
               layer.cost_db ? format("{:.2f}", *layer.cost_db) : ""});
  }
  if (listed < report.layers.size()) {
    table.rows.push_back({{format("({} more)", report.layers.size() - listed)}, /*is_dim=*/true});
  }
  return "\n" + to_text(table, terminal);
}

std::string worst_layer_hint(const quantizer::Report& report) {
  constexpr double kNotableGainDb = 0.5;
  const bool is_too_large = report.bytes > report.budget.max_bytes.value_or(UINT64_MAX);
  if (report.layers.empty() || is_too_large) return {};
  const LayerReport& worst = report.layers.front();
  if (worst.scheme == Scheme::Float || worst.cost_db.value_or(0) < kNotableGainDb) return {};
  return format("\nWith --keep-float {}, the SNR would gain about {:.1f} dB, for {} more.\n",
                printable(worst.name), *worst.cost_db,
                byte_size(worst.float_bytes - std::min(worst.bytes, worst.float_bytes)));
}

}  // namespace

std::string quantization_text(const quantizer::Report& report, bool is_llm,
                              const Terminal& terminal) {
  std::string text = terminal.bold(report.meets_budget ? "Quantized, against the float model"
                                                       : "The nearest to the budget");
  text += "\n";
  if (report.snr_db) text += fact_line("output SNR", format("{:.1f} dB", *report.snr_db));
  if (report.same_top) text += fact_line("same top", percent(*report.same_top));
  if (report.kl && (is_llm || report.budget.max_kl))
    text += fact_line("KL", short_number(*report.kl));
  text += fact_line("judged on", judged_on_text(report));
  const double share = static_cast<double>(report.bytes) / static_cast<double>(report.float_bytes);
  text += fact_line("bytes",
                    format("{}, which is {} of about {} in float", bytes_with_commas(report.bytes),
                           percent(share), bytes_with_commas(report.float_bytes)));
  text += fact_line("budget", budget_text(report));
  text += fact_line("layers", scheme_counts_text(report.layers));
  return text + layers_text(report, terminal) + worst_layer_hint(report);
}

std::string unmet_budget_message(const quantizer::Report& report) {
  const quantizer::Budget& budget = report.budget;
  std::vector<std::string> reached;
  if (report.snr_db) reached.push_back(format("an SNR of {:.2f} dB", *report.snr_db));
  if (report.kl && budget.max_kl) reached.push_back("a KL of " + short_number(*report.kl));
  const bool can_choose = !report.recipe.scheme;
  return format(
      "No program met the budget, so nothing was written. The nearest takes {} bytes{}{}. "
      "Loosen the budget{}.",
      bytes_with_commas(report.bytes), reached.empty() ? "" : ", with ", join(reached, " and "),
      can_choose ? "" : ", or let --quantize auto choose each layer's scheme");
}

void write_quantization_fields(JsonWriter& json, const quantizer::Report& report) {
  json.field("scheme", default_scheme_name(report.recipe.scheme));
  json.field("snr_db", report.snr_db);
  json.field("same_top", report.same_top);
  json.field("kl", report.kl);
  json.field("bytes", report.bytes);
  json.field("float_bytes", report.float_bytes);
  json.key("budget").object([&] {
    json.field("min_snr", report.budget.min_snr_db);
    json.field("max_kl", report.budget.max_kl);
    json.field("max_size", report.budget.max_bytes);
    json.field("is_default", report.has_default_budget);
  });
  json.field("meets_budget", report.meets_budget);
  json.field("judged_on", judged_on_key(report.judged_on));
  json.field("fitted_samples", report.fitted_samples);
  json.field("judged_samples", report.judged_samples);
  json.field("repeated_samples", report.repeated_samples);
  json.field("has_estimated_costs", report.has_estimated_costs);
  json.objects("layers", report.layers, [&](const LayerReport& layer) {
    json.field("name", layer.name);
    json.field("module", layer.module);
    json.field("scheme", name_of(layer.scheme));
    json.field("bytes", layer.bytes);
    json.field("float_bytes", layer.float_bytes);
    json.field("cost_db", layer.cost_db);
  });
}

}  // namespace etlens::commands
