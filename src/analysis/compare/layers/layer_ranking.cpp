#include <cmath>
#include <random>

#include <etlens/analysis/compare/layers/float_partners.h>
#include <etlens/analysis/compare/layers/layer_ranking.h>
#include <etlens/analysis/compare/layers/layer_rows.h>
#include <etlens/analysis/compare/layers/unrounded_model.h>
#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/compare/values/combined.h>
#include <etlens/analysis/join/node_sites.h>
#include <etlens/core/progress.h>
#include <etlens/delegates/registry.h>
#include <etlens/evaluator/output_agreement.h>

namespace etlens::comparing {
namespace {

using Inputs = std::vector<Value>;

// A layer's weight, or an edge that is rounded.
struct NoiseSource {
  std::string node;  // In the unrounded model. The error goes into its first result.
  size_t row = 0;
  const WeightedLayer* layer = nullptr;  // One of these two is null.
  const RoundedEdge* edge = nullptr;
  std::optional<size_t> histogram;      // Among the row's.
  std::optional<Quantization> refined;  // How a backend rounds the edge, if not as the graph says.

  std::optional<Tensor> error;  // In this call. Nothing if it could not be measured.
  double local_noise = 0;       // The error's power over that of the value, in this call.

  RangeHistogram::Role role() const {
    return edge != nullptr ? role_of(*edge) : RangeHistogram::Role::Weight;
  }
};

// What the errors of some sources do to the outputs. It has those of one row and role, unless the
// model is too large for so many runs.
struct NoiseTrial {
  std::vector<size_t> sources;
  OutputAgreement agreement;
};

// The floats among the inputs with noise added, for lack of other calls.
Inputs varied(Inputs inputs, std::minstd_rand& random) {
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (Value& input : inputs) {
    auto* tensor = std::get_if<Tensor>(&input);
    if (tensor == nullptr || !is_floating(tensor->dtype)) continue;
    const double size = typical_magnitude(*tensor);
    *tensor =
        combined(*tensor, *tensor, [&](double x, double) { return x + size * uniform(random); });
  }
  return inputs;
}

// The names of those in delegates that `chooses_scales_by_token`.
std::set<std::string> nodes_scaled_by_token(const Record& record,
                                            const Record::MethodEntry& method) {
  const MethodGraph graph(record, method);
  const NodeSites sites(graph, outline_of(graph.debug_map()));
  std::set<std::string> names;
  for (const auto& [instruction, unit] : sites.units()) {
    if (!format_of(unit.backend).facts.chooses_scales_by_token) continue;
    for (const PlacedNode& placed : unit.nodes) names.insert(placed.node->name);
  }
  return names;
}

// Each row's range is the least that holds its values and zero.
Tensor rounded_by_token(const Tensor& values, const Quantization& steps) {
  const int64_t width = values.rank() > 0 ? std::max<int64_t>(values.sizes.back(), 1) : 1;
  std::vector<std::pair<double, double>> ranges(values.numel() / width);
  for_each_element(values, [&](double value, int64_t position) {
    auto& [low, high] = ranges[position / width];
    low = std::min(low, value);
    high = std::max(high, value);
  });
  int64_t position = 0;
  return combined(values, values, [&](double value, double) {
    const auto [low, high] = ranges[position++ / width];
    const double scale = (high - low) / (steps.most_level - steps.least_level);
    return scale > 0 ? std::rint(value / scale) * scale : value;
  });
}

class LayerRanker {
 public:
  LayerRanker(const Model& quantized, const GraphLayers& layers,
              const std::set<std::string>& scaled_by_token, const Model& float_model,
              const OperatorTable& operators)
      : layers_(layers),
        evaluator_(Kernels::Tuned, operators),
        measuring_(unrounded(quantized, layers, evaluator_)),
        trying_(without_dead_nodes(measuring_)),
        partners_(layers, float_model, evaluator_),
        rows_(quantized, layers) {
    list_sources(scaled_by_token);
  }

  void run(std::span<const Inputs> calls, Comparison& comparison) && {
    fit_rescalings(calls);
    measure_errors(calls.front());
    plan_trials();
    // A trial runs half of the model on average.
    const double work = work_ * static_cast<double>(trials_.size()) / 2;
    const auto count = static_cast<size_t>(
        std::clamp(kWorkForMoreCalls / work, 1.0, static_cast<double>(calls.size())));
    Phase phase("ranking layers", count * trials_.size());
    for (size_t call = 0; call < count; ++call) {
      if (call > 0) measure_errors(calls[call]);
      run_trials(calls[call], phase);
    }
    share_out(comparison);
    comparison.ranked_calls = count;
  }

 private:
  void list_sources(const std::set<std::string>& scaled_by_token) {
    for (const WeightedLayer& layer : layers_.layers()) {
      if (!layer.quantization) continue;
      sources_.push_back(
          {.node = layer.end->name, .row = rows_.add_weight(layer), .layer = &layer});
    }
    for (const RoundedEdge& edge : layers_.rounded_edges()) {
      const WeightedLayer* reader = edge.is_input ? layers_.layer_at(edge.owner) : nullptr;
      // It costs nothing, but a layer's input is still worth a histogram.
      if (edge.is_repeated && reader == nullptr) continue;
      Quantization steps = layers_.quantization_at(*edge.dequantize);
      const bool is_refined = steps.is_dynamic &&
                              steps.granularity == Quantization::Granularity::Tensor &&
                              reader != nullptr && reader->family == Family::Product &&
                              scaled_by_token.contains(reader->node->name);
      if (is_refined) steps.granularity = Quantization::Granularity::Token;
      const auto [row, histogram] = rows_.add_edge(edge, steps);
      sources_.push_back({.node = rounded_edge_name(&edge - layers_.rounded_edges().data()),
                          .row = row,
                          .edge = &edge,
                          .histogram = histogram,
                          .refined = is_refined ? std::optional(steps) : std::nullopt});
    }
  }

  // For each node of `model` at which a source lies, that source.
  std::unordered_map<const Node*, NoiseSource*> sources_in(const Model& model) {
    NameViewMap<NoiseSource*> by_name;
    for (NoiseSource& source : sources_) by_name[source.node] = &source;
    std::unordered_map<const Node*, NoiseSource*> placed;
    for (const Node& node : model.exported.graph.nodes) {
      if (by_name.contains(node.name)) placed[&node] = by_name.at(node.name);
    }
    return placed;
  }

  // Gives the layer's result its ideal value, so that later layers inherit no error from it.
  void correct(NoiseSource& source, Value& result) {
    const Tensor actual = as_tensor(result).value();
    const std::optional<Tensor> ideal =
        partners_.ideal_result(source.layer - layers_.layers().data(), actual);
    if (!ideal) return;
    set_error(source, *ideal, actual);
    result = *ideal;
  }

  static void set_error(NoiseSource& source, const Tensor& ideal, const Tensor& actual) {
    double noise = 0;
    double signal = 0;
    source.error = combined(ideal, actual, [&](double wanted, double given) {
      if (!(std::abs(wanted) < kMaskMagnitude) || !std::isfinite(given)) return 0.0;
      noise += (given - wanted) * (given - wanted);
      signal += wanted * wanted;
      return given - wanted;
    });
    source.local_noise = signal > 0 ? noise / signal : 0;
  }

  void fit_rescalings(std::span<const Inputs> calls) {
    const auto placed = sources_in(trying_);
    const Observer observe = [&](const EvaluatedNode& run) {
      const auto found = placed.find(&run.node);
      if (found != placed.end() && found->second->layer != nullptr)
        correct(*found->second, run.results[0]);
    };
    Phase phase("matching layers");
    std::minstd_rand random;
    for (size_t i = 0; i < NoisiestCalls::kMost && partners_.needs_more_calls(); ++i) {
      const Inputs inputs = i < calls.size() ? calls[i] : varied(calls[i % calls.size()], random);
      partners_.start_call(inputs);
      evaluator_.run(trying_, inputs, {&observe, 1});
      phase.advance();
    }
    partners_.finish_fits();
  }

  void measure_errors(const Inputs& inputs) {
    for (NoiseSource& source : sources_) source.error.reset();
    const auto placed = sources_in(measuring_);
    NameViewMap<size_t> waiting_edges;  // By the name of their dequantize.
    for (const NoiseSource& source : sources_) {
      if (source.edge != nullptr) ++waiting_edges[source.edge->dequantize->name];
    }
    NameViewMap<Value> rounded;
    work_ = 0;
    const Observer observe = [&](const EvaluatedNode& run) {
      if (waiting_edges.contains(run.node.name)) rounded[run.node.name] = run.results[0];
      if (!traits_of(run.node.op).is(Family::Quantize, Family::Dequantize)) work_ += run.work();
      const auto found = placed.find(&run.node);
      if (found == placed.end()) return;
      NoiseSource& source = *found->second;
      if (source.layer != nullptr) return correct(source, run.results[0]);
      const std::string& name = source.edge->dequantize->name;
      const Tensor value = as_tensor(run.results[0]).value();
      const std::optional<Tensor> after =
          source.refined ? rounded_by_token(value, *source.refined) : as_tensor(rounded.at(name));
      if (--waiting_edges.at(name) == 0) rounded.erase(name);
      if (source.histogram) add_values(rows_[source.row].histograms[*source.histogram], value);
      if (!source.edge->is_repeated && after && after->numel() == value.numel()) {
        set_error(source, value, *after);
      }
    };
    partners_.start_call(inputs);
    evaluator_.run(measuring_, inputs, {&observe, 1});
  }

  void plan_trials() {
    std::map<std::pair<RangeHistogram::Role, size_t>, std::vector<size_t>> parts;
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (sources_[i].error) parts[{sources_[i].role(), sources_[i].row}].push_back(i);
    }
    const auto count = static_cast<double>(parts.size());
    parts_per_trial_ = static_cast<size_t>(std::clamp(
        std::ceil(work_ * count / 2 / kMostRankingWork), 1.0, 1 + count / kFewestTrials));
    size_t index = 0;
    for (const auto& [key, sources] : parts) {
      if (index++ % parts_per_trial_ == 0) trials_.emplace_back();
      trials_.back().sources.insert(trials_.back().sources.end(), sources.begin(), sources.end());
    }
  }

  void run_trials(const Inputs& inputs, Phase& phase) {
    const Inputs baseline = returned_outputs(trying_.exported, evaluator_.run(trying_, inputs));
    std::unordered_map<const NoiseSource*, const Node*> nodes;
    for (const auto& [node, source] : sources_in(trying_)) nodes[source] = node;
    std::vector<Trial> runs;
    for (NoiseTrial& trial : trials_) {
      std::map<const Node*, const NoiseSource*> changes;  // In the graph's order, as in memory.
      for (const size_t index : trial.sources) {
        const NoiseSource& source = sources_[index];
        if (source.error && nodes.contains(&source)) changes[nodes.at(&source)] = &source;
      }
      if (changes.empty()) continue;
      const auto change = [changes](const EvaluatedNode& run) {
        const auto found = changes.find(&run.node);
        if (found != changes.end()) apply_error(*found->second, run.results[0]);
      };
      const auto take_outputs = [&](Inputs outputs) {
        trial.agreement.add(baseline, returned_outputs(trying_.exported, std::move(outputs)));
        phase.advance();
      };
      runs.push_back({changes.begin()->first, change, take_outputs});
    }
    evaluator_.run(trying_, inputs, {}, runs);
  }

  // The model has the errors of its weights already, so those are taken away.
  static void apply_error(const NoiseSource& source, Value& result) {
    const Tensor value = as_tensor(result).value();
    if (value.numel() != source.error.value().numel()) return;  // Its size depends on data.
    const double sign = source.layer != nullptr ? -1 : 1;
    result =
        combined(value, *source.error, [&](double x, double error) { return x + sign * error; });
  }

  void share_out(Comparison& comparison) {
    for (const NoiseTrial& trial : trials_) {
      const double noise = trial.agreement.noise_ratio().value_or(Estimate()).value;
      double local_sum = 0;
      for (const size_t index : trial.sources) local_sum += sources_[index].local_noise;
      for (const size_t index : trial.sources) {
        const NoiseSource& source = sources_[index];
        const double part = local_sum > 0 ? source.local_noise / local_sum
                                          : 1 / static_cast<double>(trial.sources.size());
        rows_.add_noise(source.row, source.role(), part * std::min(noise, kMostNoise));
      }
    }
    std::move(rows_).finish(comparison);
    if (parts_per_trial_ > 1) {
      comparison.notes.push_back(
          format("The model is large, so its layers were tried {} at a time. Within such a group, "
                 "their shares follow their own errors.",
                 parts_per_trial_));
    }
  }

  const GraphLayers& layers_;
  Evaluator evaluator_;
  Model measuring_;  // It also computes what rounding makes of each edge.
  Model trying_;
  FloatPartners partners_;
  LayerRows rows_;
  std::vector<NoiseSource> sources_;
  std::vector<NoiseTrial> trials_;
  size_t parts_per_trial_ = 1;
  double work_ = 0;  // Of one call.
};

bool has_quantized_body(const Graph& top) {
  bool found = false;
  top.for_each_node([&](const Node& node, const Graph& graph) {
    found |= &graph != &top && traits_of(node.op).is(Family::Dequantize);
  });
  return found;
}

}  // namespace

void NoisiestCalls::add(const Inputs& inputs, std::span<const Value> expected,
                        std::span<const Value> actual) {
  OutputAgreement agreement;
  agreement.add(expected, actual);
  by_noise_.emplace(agreement.noise_ratio().value_or(Estimate()).value, inputs);
  if (by_noise_.size() > kMost) by_noise_.erase(std::prev(by_noise_.end()));
}

std::vector<Inputs> NoisiestCalls::inputs() const {
  std::vector<Inputs> all;
  all.reserve(by_noise_.size());
  for (const auto& [noise, inputs] : by_noise_) all.push_back(inputs);
  return all;
}

void rank_layers(const Record& record, const Record::MethodEntry& method, const Model& float_model,
                 const NoisiestCalls& calls, const OperatorTable& operators,
                 Comparison& comparison) {
  const Model quantized = record.model(method);
  const GraphLayers layers(quantized.exported);
  if (has_quantized_body(quantized.exported.graph)) {
    comparison.notes.emplace_back("Quantized layers inside branches and loops are not ranked.");
  }
  if (!layers.is_quantized() || calls.empty() || GraphLayers(float_model.exported).is_quantized())
    return;
  try {
    require(comparison.agreement.snr_db.has_value(), "no output holds floats");
    LayerRanker(quantized, layers, nodes_scaled_by_token(record, method), float_model, operators)
        .run(calls.inputs(), comparison);
    comparison.ranked_method = quantized.name;
  } catch (const Error& error) {
    comparison.notes.push_back(format("The layers could not be ranked: {}.", error.cause()));
  }
}

}  // namespace etlens::comparing
