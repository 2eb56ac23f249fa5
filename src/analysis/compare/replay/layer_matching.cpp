#include <cmath>

#include <etlens/analysis/compare/replay/layer_matching.h>
#include <etlens/analysis/compare/values/nearest_layout.h>
#include <etlens/core/element_reader.h>
#include <etlens/core/statistics.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/views.h>

namespace etlens::comparing {
namespace {

constexpr size_t kMostFaults = 4;
constexpr size_t kMostSuspects = 24;  // Of nodes and of layers, for one fault.
constexpr size_t kLongestTrial = 48;  // In nodes.
constexpr size_t kMostProductsInTrial = 3;

// They are the same in any layout, and so rule out most layers at once.
struct Moments {
  double mean = 0;
  double spread = 0;

  explicit Moments(const Tensor& tensor) {
    double count = 0;
    double squares = 0;
    for_each_element(tensor, [&](double x, int64_t) {
      if (!(std::abs(x) < kMaskMagnitude)) return;
      ++count;
      mean += x;
      squares += x * x;
    });
    mean /= std::max(count, 1.0);
    spread = count > 1 ? std::sqrt(std::max(squares / count - mean * mean, 0.0)) : std::abs(mean);
  }
};

// The root mean square error up to which a layer's result is taken for a node's.
double greatest_error(DType layer_dtype, double spread) {
  if (is_half(layer_dtype)) return spread * (layer_dtype == DType::Float16 ? 0.01 : 0.05);
  const double relative = spread * 3e-4;
  return is_floating(layer_dtype) ? relative : std::max(relative, std::min(0.7, spread / 10));
}

// Padding, joining and picking have settings or operands of their own that may be wrong.
bool only_passes_on(std::string_view op) {
  const Traits& traits = traits_of(op);
  return (traits.only_moves_data() && !traits.is(Family::Gather, Family::Move)) ||
         traits.is(Family::Quantize, Family::Dequantize, Family::Cast, Family::Scalar);
}

class LayerMatcher {
 public:
  LayerMatcher(const Payload& payload, std::span<const Tensor> results, const CallGraph& call,
               const NameViewMap<Value>& known, Evaluator& evaluator)
      : payload_(payload), results_(results), call_(call), evaluator_(evaluator), values_(known) {
    for (size_t layer = 0; layer < results.size(); ++layer) {
      by_size_.emplace(results[layer].numel(), layer);
      moments_.emplace_back(results[layer]);
      writers_[payload.layers[layer].output] = layer;
      for (const size_t value : payload.layers[layer].further_outputs) writers_[value] = layer;
    }
    varying_.insert(call.inputs.begin(), call.inputs.end());
    for (size_t i = 0; i < call.nodes.size(); ++i) {
      const bool varies = std::ranges::any_of(
          operand_names(node(i)), [&](std::string_view name) { return varying_.contains(name); });
      for (const std::string_view name : value_names(node(i).outputs)) {
        producers_[name] = i;
        if (varies) varying_.insert(name);
      }
    }
  }

  std::vector<MatchedLayer> run() && {
    match_all();
    for (size_t faults = 0; faults < kMostFaults && force_first_fault(); ++faults) match_all();
    for (size_t i = 0; i < std::min(call_.outputs.size(), payload_.outputs.size()); ++i) {
      const auto producer = producers_.find(call_.outputs[i]);
      const auto writer = writers_.find(payload_.outputs[i]);
      if (producer == producers_.end() || writer == writers_.end() ||
          result_name(producer->second) != call_.outputs[i] ||
          payload_.layers[writer->second].output != payload_.outputs[i]) {
        continue;
      }
      if (!layer_of_.contains(producer->second)) link(producer->second, {writer->second});
    }
    std::vector<MatchedLayer> matched;
    matched.reserve(layer_of_.size());
    for (const auto& [index, layer] : layer_of_)
      matched.push_back({layers_up_to(layer), nodes_up_to(index), node_of_.at(layer).found.order});
    return matched;
  }

 private:
  struct Candidate {
    size_t layer = 0;
    std::optional<Dims> order;
    double error = 0;
    bool is_close = false;  // Far within the limit, so that nothing before it can be much off.
    Tensor laid;            // Like the node's result.
  };
  struct Link {
    size_t node = 0;
    Candidate found;
  };

  const Node& node(size_t index) const { return *call_.nodes[index].node; }

  std::string_view result_name(size_t index) const {
    const std::vector<std::string_view> names = value_names(node(index).outputs);
    return names.empty() ? std::string_view() : names.front();
  }

  // Null for a constant or a number.
  const Tensor* result_of(size_t index) const {
    const auto found = values_.find(result_name(index));
    return found != values_.end() && varying_.contains(found->first)
               ? std::get_if<Tensor>(&found->second)
               : nullptr;
  }

  // `changed` has the values that replace those of the last pass.
  std::vector<Value> evaluate(size_t index, const NameViewMap<Value>& changed) {
    std::vector<Value> operands;
    for (const std::string_view name : operand_names(node(index)))
      operands.push_back(changed.contains(name) ? changed.at(name) : values_.at(name));
    return evaluator_(call_.nodes[index], operands);
  }

  bool is_alike(size_t layer, const Tensor& wanted) const {
    return results_[layer].numel() == wanted.numel() &&
           is_floating(results_[layer].dtype) == is_floating(wanted.dtype);
  }

  Candidate candidate(size_t layer, const Tensor& wanted, const std::optional<Dims>& order) const {
    const Tensor& result = results_[layer];
    const Dims taken = order.value_or(identity_order(result.rank()));
    const Tensor laid = permuted(result, taken).reshaped(wanted.sizes);
    return {layer, taken, std::sqrt(deviation_between(wanted, laid).mse), false, laid};
  }

  // Among equals, the first that has no node yet. A tensor of equal elements tells nothing.
  std::optional<Candidate> nearest_layer(const Tensor& wanted, size_t first_layer) const {
    const Moments own(wanted);
    std::optional<Candidate> best;
    const auto rank = [&](const Candidate& each) {
      return std::pair(each.error, node_of_.contains(each.layer));
    };
    for (auto [entry, end] = by_size_.equal_range(wanted.numel()); entry != end; ++entry) {
      const size_t layer = entry->second;
      const double limit = greatest_error(results_[layer].dtype, own.spread);
      if (layer < first_layer || !is_alike(layer, wanted) ||
          !(std::abs(moments_[layer].mean - own.mean) < limit) ||
          !(std::abs(moments_[layer].spread - own.spread) < limit)) {
        continue;
      }
      Candidate found = candidate(layer, wanted, nearest_order(results_[layer], wanted));
      found.is_close = found.error < limit / (results_[layer].dtype == DType::Float32 ? 30 : 4);
      if (found.error < limit && (!best || rank(found) < rank(*best))) best = std::move(found);
    }
    return best;
  }

  void link(size_t index, const Candidate& found) {
    if (node_of_.contains(found.layer)) layer_of_.erase(node_of_.at(found.layer).node);
    node_of_[found.layer] = {index, found};
    layer_of_[index] = found.layer;
  }

  // A payload's values take the place of the graph's, so that rounding does not build up. But an
  // activation or a batch norm may be a part of the same layer, and so reads the graph's.
  void match_all() {
    node_of_.clear();
    layer_of_.clear();
    agreeing_.clear();
    NameViewMap<Value> of_payload;
    for (size_t i = 0; i < call_.nodes.size(); ++i) {
      const std::vector<std::string_view> names = value_names(node(i).outputs);
      if (names.empty() || (values_.contains(names[0]) && !varying_.contains(names[0]))) continue;
      const Traits& traits = traits_of(node(i).op);
      const bool may_be_folded = traits.is(Family::Elementwise, Family::BatchNorm);
      std::vector<Value> results = may_be_folded ? evaluate(i, {}) : evaluate(i, of_payload);
      if (traits.is(Family::Dequantize)) skip_dropped_rounding(i, results[0]);
      for (size_t j = 0; j < names.size(); ++j) values_[names[j]] = std::move(results[j]);
      const Tensor* result = result_of(i);
      if (result == nullptr) continue;
      const bool is_forced = forced_.contains(i);
      const std::optional<Candidate> found = is_forced ? forced_.at(i) : nearest_layer(*result, 0);
      if (!found) continue;
      agreeing_[i] = found->is_close;
      of_payload[names[0]] = converted(found->laid, result->dtype);
      if (is_forced || !is_floating(result->dtype)) values_[names[0]] = of_payload.at(names[0]);
      if (!node_of_.contains(found->layer) || found->error < node_of_.at(found->layer).found.error)
        link(i, *found);
    }
  }

  // An exporter may drop a quantize and its dequantize between two layers in float.
  void skip_dropped_rounding(size_t dequantize, Value& result) const {
    const auto source_of = [&](std::optional<size_t> index) -> std::optional<size_t> {
      const auto names = index ? operand_names(node(*index)) : std::vector<std::string_view>();
      return !names.empty() && producers_.contains(names[0])
                 ? std::optional(producers_.at(names[0]))
                 : std::nullopt;
    };
    const std::optional<size_t> quantize = source_of(dequantize);
    const std::optional<size_t> real = source_of(quantize);
    if (real && traits_of(node(*quantize).op).is(Family::Quantize) &&
        !layer_of_.contains(*quantize) && layer_of_.contains(*real) &&
        !is_read_as_levels(*quantize)) {
      result = values_.at(operand_names(node(*quantize))[0]);
    }
  }

  // Whether the payload chooses scales too, and so rounds inside the layer that reads them.
  bool is_read_as_levels(size_t quantize) const {
    return std::ranges::count_if(operand_names(node(quantize)), [&](std::string_view name) {
             return varying_.contains(name);
           }) > 1;
  }

  std::vector<size_t> sources_of_node(size_t index) const {
    std::vector<size_t> sources;
    for (const std::string_view name : operand_names(node(index))) {
      if (producers_.contains(name) && varying_.contains(name))
        sources.push_back(producers_.at(name));
    }
    return sources;
  }

  std::vector<size_t> sources_of_layer(size_t layer) const {
    std::vector<size_t> sources;
    for (const std::optional<size_t> value : payload_.layers[layer].inputs) {
      if (value && writers_.contains(*value)) sources.push_back(writers_.at(*value));
    }
    return sources;
  }

  using Sources = std::vector<size_t> (LayerMatcher::*)(size_t) const;

  // Those that have no partner, and that no close partner after them vouches for. Its word goes
  // back only as far as a product, as several in a row can thin a fault out.
  static std::vector<size_t> suspects(
      size_t count, const std::map<size_t, bool>& are_close,
      const std::function<std::vector<size_t>(size_t)>& vouched_by) {
    std::vector<bool> is_cleared(count);
    std::vector<size_t> found;
    for (size_t i = count; i-- > 0;) {
      if (!is_cleared[i] && !are_close.contains(i)) found.push_back(i);
      if (are_close.contains(i) ? !are_close.at(i) : !is_cleared[i]) continue;
      for (const size_t source : vouched_by(i)) is_cleared[source] = true;
    }
    return {found.rbegin(), found.rend()};
  }

  std::vector<size_t> suspect_nodes() const {
    std::vector<size_t> found = suspects(call_.nodes.size(), agreeing_, [&](size_t index) {
      return traits_of(node(index).op).is_product() ? std::vector<size_t>()
                                                    : sources_of_node(index);
    });
    std::erase_if(found, [&](size_t index) {
      return result_of(index) == nullptr ||
             (only_passes_on(node(index).op) && !traits_of(node(index).op).is(Family::Quantize));
    });
    found.resize(std::min(found.size(), kMostSuspects));
    return found;
  }

  std::vector<size_t> suspect_layers() const {
    std::map<size_t, bool> are_close;
    for (const auto& [layer, link] : node_of_) are_close[layer] = link.found.is_close;
    std::vector<size_t> found = suspects(results_.size(), are_close, [&](size_t layer) {
      return payload_.layers[layer].kind->is_product() ? std::vector<size_t>()
                                                       : sources_of_layer(layer);
    });
    std::erase_if(found, [&](size_t layer) {
      const LayerKind& kind = *payload_.layers[layer].kind;
      return kind.role == LayerKind::Move && only_passes_on(kind.ops.substr(0, kind.ops.find(' ')));
    });
    found.resize(std::min(found.size(), kMostSuspects));
    return found;
  }

  // `last`, and what it follows from, back to those that have a partner.
  template <class Links>
  std::vector<size_t> chain_up_to(size_t last, const Links& links, Sources sources_of) const {
    std::set<size_t> chain = {last};
    for (std::vector<size_t> waiting = {last}; !waiting.empty();) {
      const std::vector<size_t> sources = (this->*sources_of)(waiting.back());
      waiting.pop_back();
      for (const size_t source : sources) {
        if (!links.contains(source) && chain.insert(source).second) waiting.push_back(source);
      }
    }
    return {chain.begin(), chain.end()};
  }

  std::vector<size_t> layers_up_to(size_t layer) const {
    return chain_up_to(layer, node_of_, &LayerMatcher::sources_of_layer);
  }

  std::vector<PlacedNode> nodes_up_to(size_t index) const {
    const std::vector<size_t> chain = chain_up_to(index, layer_of_, &LayerMatcher::sources_of_node);
    const auto weight = [&](size_t each) {
      return std::tuple(traits_of(node(each).op).is_product(), !only_passes_on(node(each).op),
                        each);
    };
    const size_t main = std::ranges::max(chain, {}, weight);
    std::vector<PlacedNode> nodes;
    for (const size_t each : chain) {
      if (each >= main) nodes.push_back(call_.nodes[each]);
    }
    return nodes;
  }

  // Elementwise operators agree in any order of the dimensions, so they say less than others.
  enum class Evidence { None, Elementwise, Full };

  // Whether later nodes agree with later layers, if the node gives what the layer did.
  Evidence evidence_for(size_t index, const Candidate& trial) {
    NameViewMap<Value> changed;
    changed[result_name(index)] = converted(trial.laid, result_of(index)->dtype);
    NameViewMap<Evidence> worth;  // What it would show if a changed value agreed.
    Evidence best = Evidence::None;
    size_t products = 0;
    for (size_t i = index + 1; i < call_.nodes.size() && changed.size() <= kLongestTrial; ++i) {
      const std::vector<std::string_view> operands = operand_names(node(i));
      const std::vector<std::string_view> names = value_names(node(i).outputs);
      const auto is_changed = [&](std::string_view name) { return changed.contains(name); };
      if (names.empty() || std::ranges::none_of(operands, is_changed)) continue;
      const Traits& traits = traits_of(node(i).op);
      if (traits.is_product() && ++products > kMostProductsInTrial) break;
      Evidence own = only_passes_on(node(i).op) ? Evidence::None
                     : traits.is_elementwise() || traits.is(Family::BatchNorm)
                         ? Evidence::Elementwise
                         : Evidence::Full;
      for (const std::string_view name : operands) own = std::max(own, worth[name]);
      const std::vector<Value> results = evaluate(i, changed);
      for (size_t j = 0; j < names.size(); ++j) {
        changed[names[j]] = results[j];
        worth[names[j]] = own;
      }
      const auto* result = std::get_if<Tensor>(results.data());
      if (own <= best || result == nullptr || (agreeing_.contains(i) && agreeing_.at(i))) continue;
      const std::optional<Candidate> found = nearest_layer(*result, trial.layer + 1);
      if (found && found->is_close) best = own;
      if (best == Evidence::Full) break;
    }
    return best;
  }

  // A faulty result may be nearest in a wrong order of its dimensions, so each is tried.
  std::vector<std::pair<size_t, Candidate>> trials_of(size_t layer,
                                                      std::span<const size_t> nodes) const {
    std::vector<std::pair<size_t, Candidate>> trials;
    for (const size_t index : nodes) {
      const Tensor& wanted = *result_of(index);
      if (!is_alike(layer, wanted)) continue;
      std::vector<Dims> orders = orders_giving(results_[layer].sizes, without_ones(wanted.sizes));
      if (orders.empty()) orders = {identity_order(results_[layer].rank())};
      for (const Dims& order : orders) {
        Candidate found = candidate(layer, wanted, order);
        if (std::isfinite(found.error)) trials.emplace_back(index, std::move(found));
      }
    }
    std::ranges::stable_sort(trials, {}, [](const auto& trial) { return trial.second.error; });
    return trials;
  }

  bool force_first_fault() {
    const std::vector<size_t> nodes = suspect_nodes();
    for (const size_t layer : suspect_layers()) {
      Evidence best = Evidence::None;
      std::pair<size_t, Candidate> chosen;
      for (const auto& trial : trials_of(layer, nodes)) {
        try {
          const Evidence found = evidence_for(trial.first, trial.second);
          if (found > best) std::tie(best, chosen) = std::pair(found, trial);
        } catch (const Error&) {
          continue;  // Such as an index out of range, which the right layer would not give.
        }
        if (best == Evidence::Full) break;
      }
      if (best == Evidence::None) continue;
      forced_[chosen.first] = {layer, chosen.second.order, 0, true, chosen.second.laid};
      return true;
    }
    return false;
  }

  const Payload& payload_;
  std::span<const Tensor> results_;
  const CallGraph& call_;
  Evaluator& evaluator_;
  NameViewMap<Value> values_;
  std::multimap<int64_t, size_t> by_size_;  // Layers, by their counts of elements.
  std::vector<Moments> moments_;
  std::map<size_t, size_t> writers_;    // The layer that gives each value.
  NameViewMap<size_t> producers_;       // The node that does.
  std::set<std::string_view> varying_;  // What follows from the call's inputs.
  std::map<size_t, Candidate> forced_;  // The faulty layers, by their nodes.
  /// The nodes that agree with a layer, and whether closely. Of those with one layer, one is
  /// linked.
  std::map<size_t, bool> agreeing_;
  std::map<size_t, size_t> layer_of_;
  std::map<size_t, Link> node_of_;
};

}  // namespace

std::vector<MatchedLayer> match_layers(const Payload& payload, std::span<const Tensor> results,
                                       const CallGraph& call, const NameViewMap<Value>& known,
                                       Evaluator& evaluator) {
  return LayerMatcher(payload, results, call, known, evaluator).run();
}

}  // namespace etlens::comparing
