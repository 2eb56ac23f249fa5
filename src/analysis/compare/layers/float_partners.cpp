#include <cmath>

#include <etlens/analysis/compare/layers/float_partners.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/combined.h>
#include <etlens/core/statistics.h>
#include <etlens/ops/views.h>

namespace etlens::comparing {

namespace {

Tensor with_channels_last(const Tensor& tensor) {
  Dims order = identity_order(tensor.rank());
  if (order.size() > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return permuted(tensor, order);
}

}  // namespace

void FloatPartners::Line::add(double x, double y) {
  if (!std::isfinite(x + y)) return;
  const double deviation = x - mean_x;
  mean_x += deviation / ++count;
  mean_y += (y - mean_y) / count;
  variation += deviation * (x - mean_x);
  covariation += deviation * (y - mean_y);
}

double FloatPartners::Line::operator()(double x) const {
  return mean_y + (variation > 0 ? covariation / variation * (x - mean_x) : 0);
}

FloatPartners::FloatPartners(const GraphLayers& quantized, const Model& float_model,
                             Evaluator& evaluator)
    : quantized_(quantized),
      float_model_(float_model),
      float_layers_(float_model.exported),
      evaluator_(evaluator),
      partners_(quantized.layers().size()) {
  match_layers();
}

// In order: within each module, and then among the rest, as a wrapper may have renamed the modules.
void FloatPartners::match_layers() {
  const std::vector<WeightedLayer>& ours = quantized_.layers();
  std::vector<const WeightedLayer*> matches(ours.size());
  std::set<const WeightedLayer*> taken;
  for (const bool by_module : {true, false}) {
    const auto key_of = [&](const WeightedLayer& layer) {
      const std::string_view module = by_module ? layer.node->origin.module() : "";
      const bool may_be_product = !module.empty() && layer.family == Family::Convolution;
      return std::tuple(module, may_be_product ? Family::Product : layer.family, layer.channels);
    };
    std::multimap<decltype(key_of(ours[0])), const WeightedLayer*> waiting;
    for (const WeightedLayer& layer : float_layers_.layers()) {
      if (!taken.contains(&layer)) waiting.emplace(key_of(layer), &layer);
    }
    for (size_t i = 0; i < ours.size(); ++i) {
      const auto [first, end] = waiting.equal_range(key_of(ours[i]));
      if (matches[i] != nullptr || first == end) continue;
      taken.insert(matches[i] = waiting.extract(first).mapped());
    }
  }
  for (size_t i = 0; i < ours.size(); ++i) {
    if (matches[i] == nullptr || !ours[i].quantization || ours[i].channels <= 0) continue;
    Partner& partner = partners_[i];
    partner.is_rescaled = ours[i].node->origin.is_rescaled || ours[i].end->origin.is_rescaled;
    partner.candidates = float_layers_.affine_tail_of(*matches[i]);
    partner.is_transposed =
        matches[i]->family == Family::Convolution && ours[i].family == Family::Product;
    if (partner.is_rescaled) partner.candidates.resize(1);
  }
}

void FloatPartners::start_call(std::span<const Value> inputs) {
  results_.clear();
  for (const Partner& partner : partners_) {
    for (const Node* node : partner.candidates) results_.try_emplace(node);
  }
  const Observer keep = [&](const EvaluatedNode& run) {
    const auto entry = results_.find(&run.node);
    const auto* tensor = std::get_if<Tensor>(run.results.data());
    if (entry != results_.end() && tensor != nullptr) entry->second = *tensor;
  };
  in_file(float_model_.file_name, "", [&] { evaluator_.run(float_model_, inputs, {&keep, 1}); });
  has_run_ = true;
}

std::optional<Tensor> FloatPartners::take_nearest(Partner& partner, const Tensor& actual) {
  std::optional<Tensor> nearest;
  double least_error = INFINITY;
  const bool has_choice = partner.candidates.size() > 1;
  for (const Node* node : std::exchange(partner.candidates, {})) {
    Tensor result = std::exchange(results_.at(node), {});
    // A language model's last layers compute only the last token.
    if (result.rank() == 3 && result.numel() > 0 && actual.sizes == Dims{1, 1, result.sizes[2]})
      result = narrowed(result, 1, result.sizes[1] - 1, 1);
    if (result.data == nullptr || result.numel() != actual.numel()) continue;
    const Tensor reshaped =
        (partner.is_transposed ? with_channels_last(result) : result).reshaped(actual.sizes);
    const double error = has_choice ? deviation_between(reshaped, actual).mse : 0;
    if (nearest && !(error < least_error)) continue;
    nearest = reshaped;
    least_error = error;
    partner.candidates = {node};
  }
  return nearest;
}

std::optional<Tensor> FloatPartners::ideal_result(size_t layer, const Tensor& actual) {
  Partner& partner = partners_[layer];
  const std::optional<Tensor> result =
      is_floating(actual.dtype) ? take_nearest(partner, actual) : std::nullopt;
  if (!result) return std::nullopt;
  if (!partner.is_rescaled) return combined(actual, *result, [](double, double y) { return y; });

  const WeightedLayer& ours = quantized_.layers()[layer];
  int64_t run = 1;  // How many elements in a row are of one channel.
  for (size_t dim = 2; ours.family == Family::Convolution && dim < actual.rank(); ++dim) {
    run *= actual.sizes[dim];
  }
  partner.lines.resize(std::min(ours.channels, actual.numel()));
  int64_t position = 0;
  const auto next_line = [&]() -> Line& { return partner.lines[position++ / run % ours.channels]; };
  if (!is_fitting_)
    return combined(actual, *result, [&](double, double y) { return next_line()(y); });
  for_each_pair(*result, actual, [&](double x, double y) { next_line().add(x, y); });
  return std::nullopt;
}

bool FloatPartners::needs_more_calls() const {
  return std::ranges::any_of(partners_, [&](const Partner& partner) {
    return partner.is_rescaled && !partner.candidates.empty() &&
           (!has_run_ || (!partner.lines.empty() && partner.lines[0].count < kFewestForLine));
  });
}

}  // namespace etlens::comparing
