#include <algorithm>
#include <set>

#include <etlens/analysis/join/layer_census.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

constexpr std::string_view kConvolutionLayer = "convolution";

// Nothing for a kind that is not counted.
std::optional<CountedLayer> counted_layer(const LayerKind& kind, std::optional<int64_t> handle) {
  if (kind.role == LayerKind::Convolution) return CountedLayer{kConvolutionLayer, true, handle};
  if (kind.is_product()) return CountedLayer{"matrix product", true, handle};
  if (kind.counted_as.empty()) return std::nullopt;
  return CountedLayer{kind.counted_as, false, handle};
}

bool may_be_one_layer(const CountedLayer& a, const CountedLayer& b) {
  const auto agree = [](const auto& x, const auto& y) { return !x || !y || x == y; };
  const bool inputs_agree = a.inputs.empty() || b.inputs.empty() ||
                            std::find_first_of(a.inputs.begin(), a.inputs.end(), b.inputs.begin(),
                                               b.inputs.end()) != a.inputs.end();
  return (agree(a.kind, b.kind) || (a.is_pointwise && b.is_pointwise)) &&
         agree(a.handle, b.handle) && inputs_agree;
}

bool may_have_1x1_filter(const PlacedNode& placed) {
  const std::vector<std::string_view> operands = operand_names(*placed.node);
  const TensorType* filter = operands.size() > 1 ? placed.graph->type_of(operands[1]) : nullptr;
  for (size_t dim = 2; filter != nullptr && dim < filter->sizes.size(); ++dim) {
    if (filter->sizes[dim].value.value_or(1) != 1) return false;
  }
  return true;
}

}  // namespace

std::string describe(const CountedLayer& layer) {
  constexpr std::array<std::string_view, 3> kInputs = {"float", "statically quantized",
                                                       "dynamically quantized"};
  std::string text = format("{} {}", layer.is_product ? "a" : "the layer", layer.kind.value_or(""));
  if (layer.inputs.size() == 1) {
    text += format(" with {} input", kInputs[static_cast<size_t>(layer.inputs[0])]);
  }
  return layer.handle ? format("{} (debug handle {})", text, *layer.handle) : text;
}

std::vector<CountedLayer> LayerCensus::lacking_in(const LayerCensus& other) const {
  constexpr size_t kMostPairs = size_t{1} << 26;
  const size_t pairs = layers.size() * (layers.size() + other.layers.size());
  if (!other.is_complete || pairs > kMostPairs) return {};
  auto spare_products =
      std::count_if(other.layers.begin(), other.layers.end(),
                    [](const auto& each) { return !each.kind || each.is_product; });
  std::vector<CountedLayer> lacking;
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    if (!layer->is_certain) continue;
    const auto partners =
        std::count_if(other.layers.begin(), other.layers.end(),
                      [&](const auto& each) { return may_be_one_layer(*layer, each); });
    const bool is_surplus = layer->is_product && spare_products-- <= 0;
    if (is_surplus || std::count(layers.begin(), layer, *layer) >= partners)
      lacking.push_back(*layer);
  }
  return lacking;
}

LayerCensus census_of(const Payload& payload) {
  LayerCensus census;
  for (const PayloadLayer& layer : payload.layers) {
    std::optional<CountedLayer> made = counted_layer(*layer.kind, layer.debug_handle);
    if (!made) continue;
    if (made->is_product && layer.inputs[0]) {
      made->inputs = {payload.values[*layer.inputs[0]].quantized};
    }
    made->is_pointwise = layer.is_pointwise;
    census.layers.push_back(std::move(*made));
  }
  return census;
}

LayerCensus census_of(const DelegateFormat& backend, std::span<const std::string_view> events,
                      bool are_complete) {
  LayerCensus census{.is_complete = are_complete && !events.empty()};
  std::set<std::string_view> seen;  // A loop repeats them.
  for (const std::string_view name : events) {
    if (!seen.insert(name).second) continue;
    const DelegateEvent event = backend.parse_event(name);
    if (!event.is_recognized || event.kinds.empty()) {
      // A newer release of the backend may have other names for the layers that are counted.
      census.is_complete &= event.is_recognized && event.moves_data;
      continue;
    }
    std::optional<CountedLayer> made = counted_layer(*event.kinds.front(), event.debug_handle);
    if (!made) continue;
    if (made->is_product && event.input) made->inputs = {*event.input};
    made->is_pointwise = made->is_product && !event.layer && made->kind != kConvolutionLayer;
    census.layers.push_back(std::move(*made));
  }
  return census;
}

RecordCensus::RecordCensus(const MethodGraph& graph) : graph_(graph) {
  std::set<Quantized> inputs;
  graph.exported().graph.for_each_node([&](const Node& node, const Graph& holder) {
    nodes_.push_back({&node, &holder});
    has_control_flow_ |= !node.bodies().empty();
    if (node.op.ends_with("quantize_per_tensor.default")) {
      inputs.insert(Quantized::Statically);
    } else if (traits_of(node.op).is(Family::ChooseScale)) {
      inputs.insert(Quantized::Dynamically);
    }
  });
  quantized_inputs_.assign(inputs.begin(), inputs.end());
  for (const auto& [index, mapped] : graph.debug_map().instructions) {
    for (const int64_t handle : std::set(mapped.handles.begin(), mapped.handles.end())) {
      ++instruction_counts_[handle];
    }
  }
}

LayerCensus RecordCensus::of_call(const DelegateFormat& backend, int32_t instruction) const {
  // The maps leave out the calls in bodies, so then any node may be the call's.
  const auto mapped = graph_.debug_map().instructions.find(instruction);
  const bool is_mapped = !has_control_flow_ && mapped != graph_.debug_map().instructions.end();
  LayerCensus census;
  std::vector<PlacedNode> nodes = is_mapped ? std::vector<PlacedNode>() : nodes_;
  if (is_mapped) {
    const DebugHandles& handles = mapped->second.handles;
    for (const int64_t handle : std::set(handles.begin(), handles.end())) {
      const std::vector<PlacedNode> found = graph_.nodes_of({handle});
      nodes.insert(nodes.end(), found.begin(), found.end());
    }
    census.is_complete = !nodes.empty();
  }

  std::vector<Quantized> any_input = quantized_inputs_;
  any_input.push_back(Quantized::No);
  std::set<std::string_view> quantized_filters;
  for (const PlacedNode& placed : nodes) {
    const Node& node = *placed.node;
    const int64_t handle = node.origin.debug_handle;
    // The nodes of one handle may be spread over several instructions.
    const bool is_here = is_mapped && instruction_counts_.at(handle) == 1;
    if (is_here && OpName(node.op).base == "dequantize_per_channel") {
      for (const std::string_view name : value_names(node.outputs)) quantized_filters.insert(name);
    }
    const std::vector<const LayerKind*>& kinds = backend.kinds_for(node);
    const bool is_composite =
        kinds.empty() && node.op.starts_with("aten.") && may_be_rewritten(node);
    if (is_composite || is_batch_norm(node)) {
      constexpr size_t kMostParts = 3;  // Attention is two products and a softmax.
      census.layers.insert(census.layers.end(), kMostParts,
                           {.handle = handle, .inputs = any_input, .is_certain = false});
      continue;
    }
    auto made = kinds.empty() ? std::nullopt : counted_layer(*kinds.front(), handle);
    const bool is_usual = made.has_value();
    // Our own targets choose among all of a node's kinds: a mean may become a product.
    for (const LayerKind* kind : kinds) {
      if (!made && !node.origin.source_node.empty()) made = counted_layer(*kind, handle);
    }
    if (!made) continue;
    made->is_certain = is_here && is_usual;
    if (made->is_product) {
      const std::vector<std::string_view> operands = operand_names(node);
      const bool is_quantized = operands.size() > 1 && quantized_filters.contains(operands[1]);
      made->inputs = is_quantized ? quantized_inputs_ : any_input;
      made->is_pointwise = made->kind == kConvolutionLayer && may_have_1x1_filter(placed);
    }
    census.layers.push_back(std::move(*made));
  }
  return census;
}

}  // namespace etlens
