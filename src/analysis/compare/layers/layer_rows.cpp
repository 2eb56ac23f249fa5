#include <cmath>

#include <etlens/analysis/compare/layers/layer_rows.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/core/element_reader.h>
#include <etlens/core/text.h>
#include <etlens/evaluator/output_agreement.h>
#include <etlens/targets/scheme.h>

namespace etlens::comparing {
namespace {

// In the words of `compile --quantize`, where it has some.
std::string scheme_text(const std::optional<Quantization>& weight,
                        const std::optional<Quantization>& activations) {
  const std::string type = weight ? weight->type : activations.value().type;
  if (type == "float16") return std::string(name_of(Scheme::Float16));
  const bool is_dynamic = type == "int8" && activations && activations->is_dynamic;
  return is_dynamic ? std::string(name_of(Scheme::Int8Dynamic)) : type;
}

// Bins are finer until all values are in, so that moving them to make room does not show.
constexpr size_t kFineBins = 1024;
constexpr size_t kShownBins = 64;

// Each old bin's count goes to the new bin that holds its middle.
void set_bins(RangeHistogram& histogram, double low, double high, size_t count) {
  const auto [old_low, old_high] =
      std::exchange(histogram.bins, {low, high > low ? high : low + 1});
  const std::vector<uint64_t> old = std::exchange(histogram.counts, std::vector<uint64_t>(count));
  for (size_t i = 0; i < old.size(); ++i) {
    const double middle = std::lerp(
        old_low, old_high, (static_cast<double>(i) + 0.5) / static_cast<double>(old.size()));
    const double place = (middle - low) / (histogram.bins.second - low);
    if (place >= 0 && place < 1)
      histogram.counts[static_cast<size_t>(place * static_cast<double>(count))] += old[i];
  }
}

bool is_real_value(double value) { return std::abs(value) < kMaskMagnitude; }

void count_values(RangeHistogram& histogram, const Tensor& values) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  const auto count = static_cast<double>(histogram.counts.size());
  const double density = count / (histogram.bins.second - histogram.bins.first);
  const std::pair range = histogram.range.value_or(std::pair(-kInfinite, kInfinite));
  for_each_element(values, [&](double value, int64_t) {
    const double bin = (value - histogram.bins.first) * density;
    if (!is_real_value(value) || std::isnan(bin)) return;
    ++histogram.counts[static_cast<size_t>(std::clamp(bin, 0.0, count - 1))];
    if (value < range.first || value > range.second) ++histogram.clipped;
    histogram.min = std::min(histogram.min, value);
    histogram.max = std::max(histogram.max, value);
  });
}

}  // namespace

void add_values(RangeHistogram& histogram, const Tensor& values) {
  const bool is_new = histogram.counts.empty();
  std::pair extent = is_new ? histogram.range.value_or(std::pair(0.0, 0.0)) : histogram.bins;
  for_each_element(values, [&](double value, int64_t) {
    if (is_real_value(value))
      extent = {std::min(extent.first, value), std::max(extent.second, value)};
  });
  if (is_new || extent != histogram.bins)
    set_bins(histogram, extent.first, extent.second, kFineBins);
  count_values(histogram, values);
}

LayerRows::LayerRows(const Model& model, const GraphLayers& layers) : layers_(layers) {
  for (const WeightedLayer& layer : layers.layers()) {
    weights_by_module_[layer.node->origin.module()].insert(layer.weight);
  }
  const ExportedGraph& exported = model.exported;
  for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
    const auto* input = exported.graph.inputs[i].get_if<ValueName>();
    const auto weight = model.weights.find(exported.input_roles[i].target);
    if (input != nullptr && weight != model.weights.end())
      stored_weights_[input->name] = &weight->second;
  }
}

// A quantizer renames weights, so a node's name tells apart the layers of one module.
std::string LayerRows::name_of(const Node& owner) const {
  const std::string_view module = owner.origin.module();
  if (module.empty()) return owner.name;
  if (layers_.layer_at(&owner) == nullptr)
    return format("{} ({})", module, OpName(owner.op).stem());
  return weights_by_module_.at(module).size() == 1 ? std::string(module)
                                                   : format("{} ({})", module, owner.name);
}

size_t LayerRows::row_of(const Node& owner) {
  const auto [entry, is_new] = rows_by_name_.try_emplace(name_of(owner), rows_.size());
  if (is_new) {
    rows_.push_back({{.name = entry->first,
                      .module = std::string(owner.origin.module()),
                      .node = owner.name,
                      .op = owner.op}});
  }
  return entry->second;
}

size_t LayerRows::add_weight(const WeightedLayer& layer) {
  const size_t index = row_of(*layer.node);
  Row& row = rows_[index];
  if (row.weight) return index;
  const Quantization& quantization = row.weight.emplace(layer.quantization.value());
  const auto stored = stored_weights_.find(layer.weight);
  const double levels = quantization.most_level - quantization.least_level + 1;
  if (stored == stored_weights_.end() || stored->second->dtype != DType::Int8 ||
      !stored->second->has_data() || !(levels >= 2 && levels <= 256)) {
    return index;
  }
  RangeHistogram& histogram = row.loss.histograms.emplace_back(
      RangeHistogram{.role = RangeHistogram::Role::Weight,
                     .quantization = to_string(quantization),
                     .range = std::pair(quantization.least_level, quantization.most_level)});
  // Each bin has equally many levels.
  const double width = levels > kShownBins ? 4 : 1;
  const double count = std::ceil(levels / width);
  const double low = quantization.least_level - 0.5;
  set_bins(histogram, low, low + count * width, static_cast<size_t>(count));
  count_values(histogram, *stored->second);
  return index;
}

std::pair<size_t, std::optional<size_t>> LayerRows::add_edge(const RoundedEdge& edge,
                                                             const Quantization& quantization) {
  constexpr size_t kMostHistograms = 3;
  const size_t index = row_of(*edge.owner);
  Row& row = rows_[index];
  if (!row.activations) row.activations = quantization;
  if (edge.is_input && edge.writer != nullptr && edge.writer->quantization &&
      !quantization.is_dynamic) {
    row.input_from = name_of(*edge.writer->node);
  }
  std::vector<RangeHistogram>& histograms = row.loss.histograms;
  const RangeHistogram histogram{.role = role_of(edge),
                                 .quantization = to_string(quantization),
                                 .range = quantization.range()};
  const auto is_same = [&](const RangeHistogram& other) {
    return other.role == histogram.role && other.quantization == histogram.quantization;
  };
  if (histograms.size() == kMostHistograms || std::ranges::any_of(histograms, is_same))
    return {index, {}};
  histograms.push_back(histogram);
  return {index, histograms.size() - 1};
}

void LayerRows::finish(Comparison& comparison) && {
  const double snr_db = comparison.agreement.snr_db.value();
  double sum = 0;
  for (const Row& row : rows_) {
    for (const auto& [role, noise] : row.noises) sum += noise;
  }
  const auto part_of = [&](double noise) {
    return LayerLoss::Part{sum > 0 ? noise / sum : 0, snr_db_of(noise)};
  };
  std::vector<std::string> unmatched;
  for (Row& row : rows_) {
    using enum RangeHistogram::Role;
    LayerLoss& loss = comparison.layers.emplace_back(std::move(row.loss));
    loss.scheme = scheme_text(row.weight, row.activations);
    if (row.noises.contains(Weight)) loss.weights = part_of(row.noises[Weight]);
    if (row.activations) loss.activations = part_of(row.noises[Input] + row.noises[Result]);
    if (part_of(row.noises[Input]).share > loss.share() / 2) loss.input_from = row.input_from;
    loss.cost_db = cost_db_of(loss.share(), std::pow(10.0, -snr_db / 10));
    if (row.weight && !loss.weights) unmatched.push_back(loss.name);
    std::ranges::stable_sort(loss.histograms, {}, &RangeHistogram::role);
    for (RangeHistogram& histogram : loss.histograms) {
      if (histogram.role != Weight)
        set_bins(histogram, histogram.bins.first, histogram.bins.second, kShownBins);
    }
  }
  std::ranges::stable_sort(comparison.layers, std::greater(), &LayerLoss::share);
  if (!unmatched.empty()) {
    comparison.notes.push_back(format(
        "No layer of the float model goes with {}{}, so the loss from such a weight counts "
        "towards the layers after it.",
        unmatched[0], unmatched.size() > 1 ? format(" and {} more", unmatched.size() - 1) : ""));
  }
  if (std::abs(snr_db_of(sum) - snr_db) > kMostUnexplainedDb) {
    comparison.notes.push_back(
        format("One at a time, the layers' losses add up to {:.1f} dB, where the outputs have "
               "{:.1f}. So the gains are rough, or something other than quantization differs.",
               snr_db_of(sum), snr_db));
  }
}

}  // namespace etlens::comparing
