#include <algorithm>
#include <set>

#include <etlens/analysis/join/layer_census.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/xnnpack_vocabulary.h>
#include <etlens/delegates/xnnpack/run/backend.h>

namespace etlens {
namespace {

using xnnpack::Kind;
using LayerInput = CountedLayer::Input;

bool may_be_one_layer(const CountedLayer& a, const CountedLayer& b) {
  const auto agree = [](const auto& x, const auto& y) { return !x || !y || x == y; };
  const bool inputs_agree = a.inputs.empty() || b.inputs.empty() ||
                            std::find_first_of(a.inputs.begin(), a.inputs.end(), b.inputs.begin(),
                                               b.inputs.end()) != a.inputs.end();
  return (agree(a.kind, b.kind) || (a.is_pointwise && b.is_pointwise)) &&
         agree(a.handle, b.handle) && inputs_agree;
}

LayerInput input_of_value(const xnnpack::BlobValue& value) {
  using Scheme = xnnpack::Quantization::Scheme;
  if (value.quantization.scheme == Scheme::None) return LayerInput::Float;
  return value.quantization.scheme == Scheme::PerToken ? LayerInput::DynamicallyQuantized
                                                       : LayerInput::StaticallyQuantized;
}

// The input's type follows the layout, as in "Fully Connected (NC, QD8, F32, QC8W) GEMM #1".
std::vector<LayerInput> inputs_of_event(std::string_view event) {
  static const std::map<std::string_view, LayerInput> kByType = {
      {"F16", LayerInput::Float},
      {"F32", LayerInput::Float},
      {"QC8", LayerInput::StaticallyQuantized},
      {"QS8", LayerInput::StaticallyQuantized},
      {"QD8", LayerInput::DynamicallyQuantized},
      {"QDU8", LayerInput::DynamicallyQuantized},
      {"QP8", LayerInput::DynamicallyQuantized}};
  const size_t comma = event.find(", ");
  if (comma == std::string_view::npos) return {};
  event.remove_prefix(comma + 2);
  const auto found = kByType.find(event.substr(0, event.find_first_of(",)")));
  return found != kByType.end() ? std::vector{found->second} : std::vector<LayerInput>();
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

bool CountedLayer::is_product() const {
  return kind == Kind::FullyConnected || kind == Kind::Convolution;
}

std::string describe(const CountedLayer& layer) {
  constexpr std::array<std::string_view, 3> kInputs = {"float", "statically quantized",
                                                       "dynamically quantized"};
  std::string text = layer.kind == Kind::Convolution ? "a convolution" : "a matrix product";
  if (layer.kind && !layer.is_product()) {
    text = format("the layer {}", xnnpack::facts_of(*layer.kind).name);
  }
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
                    [](const auto& each) { return !each.kind || each.is_product(); });
  std::vector<CountedLayer> lacking;
  for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
    if (!layer->is_certain) continue;
    const auto partners =
        std::count_if(other.layers.begin(), other.layers.end(),
                      [&](const auto& each) { return may_be_one_layer(*layer, each); });
    const bool is_surplus = layer->is_product() && spare_products-- <= 0;
    if (is_surplus || std::count(layers.begin(), layer, *layer) >= partners)
      lacking.push_back(*layer);
  }
  return lacking;
}

LayerCensus census_of(const xnnpack::Blob& blob) {
  LayerCensus census;
  for (const xnnpack::Layer& layer : blob.layers) {
    CountedLayer made{counted_kind(layer.kind), layer.debug_handle};
    if (!made.kind) continue;
    if (made.is_product() && layer.inputs[0]) {
      made.inputs = {input_of_value(blob.values[*layer.inputs[0]])};
    }
    if (made.kind == Kind::Convolution && layer.kind != Kind::DepthwiseConvolution &&
        layer.inputs[1]) {
      const Dims& filter = blob.values[*layer.inputs[1]].sizes;
      made.is_pointwise = filter.size() == 4 && filter[1] == 1 && filter[2] == 1;
    }
    census.layers.push_back(std::move(made));
  }
  return census;
}

LayerCensus census_of(std::span<const std::string_view> events, bool are_complete) {
  LayerCensus census{.is_complete = are_complete && !events.empty()};
  std::set<std::string_view> seen;  // A loop repeats them.
  for (const std::string_view event : events) {
    if (!seen.insert(event).second) continue;
    const auto label = xnnpack::parse_event_label(event);
    const std::optional<Kind> kind = kind_of_event(event);
    // A newer XNNPACK may have other names for the layers that are counted.
    if (!kind && !label && !(is_xnnpack_event(event) && is_plumbing_event(event))) {
      census.is_complete = false;
    }
    CountedLayer made{kind ? counted_kind(*kind) : std::nullopt};
    if (!made.kind) continue;
    if (label) {
      made.handle = label->debug_handle;
    } else if (made.is_product()) {
      made.inputs = inputs_of_event(event);
      made.is_pointwise = made.kind == Kind::FullyConnected;
    }
    census.layers.push_back(std::move(made));
  }
  return census;
}

RecordCensus::RecordCensus(const MethodGraph& graph) : graph_(graph) {
  std::set<LayerInput> inputs;
  graph.exported().graph.for_each_node([&](const Node& node, const Graph& holder) {
    nodes_.push_back({&node, &holder});
    has_control_flow_ |= !node.bodies().empty();
    if (node.op.ends_with("quantize_per_tensor.default")) {
      inputs.insert(LayerInput::StaticallyQuantized);
    } else if (base_name_of_op(node.op).starts_with("choose_qparams")) {
      inputs.insert(LayerInput::DynamicallyQuantized);
    }
  });
  quantized_inputs_.assign(inputs.begin(), inputs.end());
  for (const auto& [index, mapped] : graph.debug_map().instructions) {
    for (const int64_t handle : std::set(mapped.handles.begin(), mapped.handles.end())) {
      ++instruction_counts_[handle];
    }
  }
}

LayerCensus RecordCensus::of_call(int32_t instruction) const {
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

  std::vector<LayerInput> any_input = quantized_inputs_;
  any_input.push_back(LayerInput::Float);
  std::set<std::string_view> quantized_filters;
  for (const PlacedNode& placed : nodes) {
    const Node& node = *placed.node;
    const int64_t handle = node.origin.debug_handle;
    // The nodes of one handle may be spread over several instructions.
    const bool is_here = is_mapped && instruction_counts_.at(handle) == 1;
    if (is_here && base_name_of_op(node.op) == "dequantize_per_channel") {
      for (const std::string_view name : value_names(node.outputs)) quantized_filters.insert(name);
    }
    const std::vector<Kind> kinds = kinds_for(node);
    const bool is_composite =
        kinds.empty() && node.op.starts_with("aten.") && may_be_rewritten(node);
    if (is_composite || is_batch_norm(node)) {
      constexpr size_t kMostParts = 3;  // Attention is two products and a softmax.
      census.layers.insert(census.layers.end(), kMostParts,
                           {.handle = handle, .inputs = any_input, .is_certain = false});
      continue;
    }
    CountedLayer made{.kind = kinds.empty() ? std::nullopt : counted_kind(kinds.front()),
                      .handle = handle,
                      .is_certain = is_here};
    if (!made.kind) continue;
    if (made.is_product()) {
      const std::vector<std::string_view> operands = operand_names(node);
      const bool is_quantized = operands.size() > 1 && quantized_filters.contains(operands[1]);
      made.inputs = is_quantized ? quantized_inputs_ : any_input;
      made.is_pointwise = made.kind == Kind::Convolution && may_have_1x1_filter(placed);
    }
    census.layers.push_back(std::move(made));
  }
  return census;
}

}  // namespace etlens
