#include <etlens/core/text.h>
#include <etlens/views/value_view.h>

namespace etlens {

void write_value_fields(JsonWriter& json, const Value& value) {
  const std::optional<Tensor> tensor = as_tensor(value);
  std::optional<ElementSummary> summary;
  if (tensor && tensor->has_data()) summary = summarize_elements(*tensor);
  json.field("kind", std::holds_alternative<Tensor>(value) ? "tensor" : tensor ? "scalar" : "none");
  json.text_or_null("dtype", tensor ? name_of(tensor->dtype) : "");
  json.field("shape", member_of(tensor, &Tensor::sizes));
  if (tensor && !tensor->is_contiguous()) json.field("strides", tensor->strides);
  json.field("has_data", summary.has_value());
  const auto with_elements = tensor && tensor->numel() > 0 ? summary : std::nullopt;
  json.field("min", member_of(with_elements, &ElementSummary::min));
  json.field("max", member_of(with_elements, &ElementSummary::max));
  json.field("sum", member_of(summary, &ElementSummary::sum));
  json.field("nan_count", member_of(summary, &ElementSummary::nan_count));
  json.field("inf_count", member_of(summary, &ElementSummary::inf_count));
}

void write_distribution_fields(JsonWriter& json, const std::optional<Distribution>& distribution) {
  json.field("p10", member_of(distribution, &Distribution::p10));
  json.field("p50", member_of(distribution, &Distribution::p50));
  json.field("p90", member_of(distribution, &Distribution::p90));
  json.field("avg", member_of(distribution, &Distribution::avg));
  json.field("min", member_of(distribution, &Distribution::min));
  json.field("max", member_of(distribution, &Distribution::max));
}

std::string value_summary(const Value& value) {
  std::string text = describe(value);
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr || tensor->numel() == 0) return text;
  if (!tensor->has_data()) return text + " (no data)";
  const ElementSummary summary = summarize_elements(*tensor);
  if (tensor->numel() == 1) return text + format(" = {:.6g}", summary.sum);
  if (summary.nan_count < tensor->numel()) {
    text += format(" in [{:.4g}, {:.4g}]", summary.min, summary.max);
  }
  if (summary.nan_count > 0) text += format(", {} NaN", summary.nan_count);
  return text;
}

}  // namespace etlens
