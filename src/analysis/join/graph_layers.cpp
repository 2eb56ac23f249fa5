#include <algorithm>

#include <etlens/analysis/join/graph_layers.h>
#include <etlens/core/text.h>
#include <etlens/evaluator/node_traits.h>

namespace etlens {
namespace {

// How far a search goes through nodes that only move values. It may branch at each.
constexpr size_t kMostMoves = 8;

std::set<std::string_view> fixed_inputs_of(const ExportedGraph& exported) {
  const std::set<std::string_view> state = exported.changed_buffers();
  std::set<std::string_view> names;
  for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
    const auto* input = exported.graph.inputs[i].get_if<ValueName>();
    const PortRole& role = exported.input_roles[i];
    if (input != nullptr && role.kind != PortRole::Kind::User && !state.contains(role.target)) {
      names.insert(input->name);
    }
  }
  return names;
}

bool is_table_lookup(const Node& node) {
  return OpName(node.op).stem() == "embedding" || traits_of(node.op).table_bits > 0;
}

bool are_of_one_call(const Origin& a, const Origin& b) {
  return a.source_node == b.source_node && a.module() == b.module() &&
         a.stack_trace == b.stack_trace;
}

// Empty if there is none.
std::string_view first_of(const std::vector<std::string_view>& names) {
  return names.empty() ? std::string_view() : names.front();
}

}  // namespace

GraphLayers::GraphLayers(const ExportedGraph& exported)
    : GraphLayers(exported.graph, fixed_inputs_of(exported)) {}

GraphLayers::GraphLayers(const Graph& graph, std::set<std::string_view> weights)
    : graph_(graph), constants_(std::move(weights)) {
  for (const Node& node : graph.nodes) index(node);
  for (const Node& node : graph.nodes) add_if_layer(node);
  for (size_t i = 0; i < layers_.size(); ++i) layer_indices_[layers_[i].node] = i;
  for (const Node& node : graph.nodes) {
    if (is_conversion(node) && traits_of(node.op).is(Family::Dequantize)) add_rounded_edges(node);
  }
}

void GraphLayers::index(const Node& node) {
  const NodeTraits traits(node, OperatorTable::built_in());
  const std::vector<std::string_view> operands = operand_names(node);
  const std::vector<std::string_view> results = value_names(node.outputs);
  const bool is_fixed =
      !traits.is_unrepeatable && node.bodies().empty() && !is_table_lookup(node) &&
      std::ranges::all_of(operands, [&](std::string_view name) { return is_constant(name); });
  const bool gives_scales =
      traits.is(Family::ChooseScale) || (traits.is(Family::Cast, Family::Copy, Family::Reshape) &&
                                         chosen_scales_.contains(first_of(operands)));
  const TensorType* source = graph_.type_of(first_of(operands));
  const bool widens_weight = is_fixed && traits.is(Family::Cast, Family::Copy) &&
                             source != nullptr && source->dtype == DType::Float16 &&
                             elements_of(first_of(results)) > 0 &&
                             graph_.type_of(first_of(results))->dtype == DType::Float32;
  if (gives_scales || widens_weight || traits.is(Family::Quantize, Family::Dequantize)) {
    conversions_.insert(&node);
  }
  for (const std::string_view name : operands) {
    Nodes& readers = readers_[name];
    if (readers.empty() || readers.back() != &node) readers.push_back(&node);
  }
  for (const std::string_view name : results) {
    producers_[name] = &node;
    if (is_fixed) constants_.insert(name);
    if (gives_scales && !is_fixed) chosen_scales_.insert(name);
  }
}

void GraphLayers::add_if_layer(const Node& node) {
  const Traits& traits = traits_of(node.op);
  const bool is_table = is_table_lookup(node);
  const std::string_view result = first_of(value_names(node.outputs));
  if ((!is_table && !traits.is_product()) || is_constant(result)) return;
  std::string_view weight;
  for (const std::string_view name : operand_names(node)) {
    const TensorType* type = graph_.type_of(name);
    const bool is_matrix = is_constant(name) && type != nullptr && type->sizes.size() > 1;
    if (is_matrix && elements_of(name) > elements_of(weight)) weight = name;
    if (is_table) break;
  }
  if (weight.empty()) return;
  WeightedLayer layer{.node = &node, .family = is_table ? Family::Gather : traits.family};
  layer.end = end_of(node, layer.family);
  const TensorType* type = graph_.type_of(is_table ? value_names(layer.end->outputs)[0] : result);
  if (type == nullptr || type->sizes.empty()) return;
  const bool has_channels_first = layer.family == Family::Convolution && type->sizes.size() > 2;
  layer.channels = (has_channels_first ? type->sizes[1] : type->sizes.back()).value.value_or(0);
  describe_weight(weight, layer);
  // A quantized table's scales are looked up too.
  if (layers_.empty() || layers_.back().end != layer.end) {
    layers_.push_back(std::move(layer));
  } else if (elements_of(layer.weight) > elements_of(layers_.back().weight)) {
    layers_.back() = std::move(layer);
  }
}

const Node* GraphLayers::end_of(const Node& node, Family family) const {
  const Node* end = &node;
  for (Nodes readers = readers_of(node); !readers.empty(); readers = readers_of(*end)) {
    const Node& next = *readers.front();
    const bool adds_bias = end == &node && operand_names(node).size() == 2 &&
                           OpName(next.op).stem() == "add" && operand_names(next).size() == 2 &&
                           count_varying_tensors(next) == 1;
    const bool goes_on = family == Family::Gather ? !traits_of(next.op).is(Family::Quantize) &&
                                                        !value_names(next.outputs).empty()
                                                  : adds_bias;
    if (!goes_on || !are_of_one_call(node.origin, next.origin)) break;
    // Without origins, nothing else tells where a table's own steps end.
    if (family == Family::Gather && node.origin.modules.empty()) break;
    end = &next;
  }
  return end;
}

void GraphLayers::describe_weight(std::string_view operand, WeightedLayer& layer) const {
  using enum Quantization::Granularity;
  layer.weight = operand;
  while (const Node* step = producer_of(layer.weight)) {
    if (traits_of(step->op).is(Family::Dequantize)) layer.quantization = quantization_at(*step);
    if (operand_names(*step).empty()) break;
    layer.weight = operand_names(*step).front();
  }
  const TensorType* stored = graph_.type_of(layer.weight);
  const TensorType* result = graph_.type_of(value_names(layer.end->outputs)[0]);
  if (layer.quantization || stored == nullptr || stored->sizes.empty() || result == nullptr) return;
  if (stored->dtype == DType::Int8 || stored->dtype == DType::UInt8) {
    // A table packs narrower elements along its rows.
    const int64_t bytes = stored->sizes.back().value.value_or(0);
    const bool is_packed = layer.family == Family::Gather && bytes > 0 && bytes < layer.channels;
    layer.quantization = {.type = format("int{}", is_packed ? 8 * bytes / layer.channels : 8),
                          .granularity = is_packed ? Group : Channel,
                          .least_level = -128,
                          .most_level = 127};
  } else if (is_floating(stored->dtype) && size_of(stored->dtype) < size_of(result->dtype)) {
    layer.quantization = {.type = std::string(name_of(stored->dtype))};
  }
}

void GraphLayers::add_rounded_edges(const Node& dequantize) {
  const std::string_view result = first_of(value_names(dequantize.outputs));
  const Node* quantize = source_of(dequantize);
  if (is_constant(result) || quantize == nullptr || operand_names(*quantize).empty() ||
      !traits_of(quantize->op).is(Family::Quantize)) {
    return;
  }
  const Quantization steps = quantization_at(dequantize);
  Nodes readers = readers_of(dequantize);
  if (std::ranges::count(value_names(graph_.outputs), result) > 0) readers.push_back(nullptr);
  for (const Node* reader : readers) {
    RoundedEdge edge{quantize, &dequantize, reader};
    edge.writer = layer_writing(*quantize);
    edge.is_repeated = steps.scale && steps == quantization_at(*quantize) &&
                       lies_on_steps(operand_names(*quantize)[0], steps, 0);
    if (const WeightedLayer* layer = reader != nullptr ? layer_reading(*reader, 0) : nullptr) {
      edge.owner = layer->node;
    } else if (edge.writer != nullptr || reader == nullptr || is_conversion(*reader)) {
      edge.owner = edge.writer != nullptr ? edge.writer->node : served_by(*quantize);
      edge.is_input = false;
    } else {
      edge.owner = reader;
    }
    if (edge.owner == nullptr) edge.owner = quantize;
    rounded_edges_.push_back(edge);
  }
}

bool GraphLayers::lies_on_steps(std::string_view name, const Quantization& steps,
                                size_t depth) const {
  const Node* producer = producer_of(name);
  if (producer == nullptr || depth == kMostMoves) return false;
  const Traits& traits = traits_of(producer->op);
  if (traits.is(Family::Dequantize)) return quantization_at(*producer) == steps;
  return traits.rounding == Rounding::Exact && count_varying_tensors(*producer) > 0 &&
         std::ranges::all_of(operand_names(*producer), [&](std::string_view operand) {
           return graph_.type_of(operand) == nullptr || lies_on_steps(operand, steps, depth + 1);
         });
}

const WeightedLayer* GraphLayers::layer_reading(const Node& reader, size_t depth) const {
  if (const WeightedLayer* layer = layer_at(&reader)) return layer;
  const Traits& traits = traits_of(reader.op);
  // A quantizer may put a factor and an addend before a layer, as a part of that layer.
  const bool smooths = reader.origin.is_rescaled && traits.is(Family::Elementwise) &&
                       operand_names(reader).size() == 2 && !reader.origin.module().empty();
  const bool passes_on = is_conversion(reader) || traits.only_moves_data() || smooths;
  if (!passes_on || depth == kMostMoves) return nullptr;
  for (const Node* next : readers_of(reader)) {
    const WeightedLayer* layer = layer_reading(*next, depth + 1);
    if (layer != nullptr && (!smooths || layer->node->origin.module() == reader.origin.module()))
      return layer;
  }
  return nullptr;
}

// Through what a backend does in the layer itself: its bias, a batch norm and an activation.
const WeightedLayer* GraphLayers::layer_writing(const Node& quantize) const {
  const Node* node = source_of(quantize);
  for (size_t depth = 0; node != nullptr && depth < kMostMoves; ++depth) {
    if (const WeightedLayer* layer = layer_at(node)) return layer;
    const Traits& traits = traits_of(node->op);
    if (count_varying_tensors(*node) != 1 ||
        !(traits.only_moves_data() || traits.is(Family::Elementwise, Family::BatchNorm))) {
      break;
    }
    node = source_of(*node);
  }
  return nullptr;
}

bool GraphLayers::is_quantized() const {
  return !rounded_edges_.empty() || std::ranges::any_of(layers_, [](const WeightedLayer& layer) {
    return layer.quantization.has_value();
  });
}

const WeightedLayer* GraphLayers::layer_at(const Node* node) const {
  const auto found = layer_indices_.find(node);
  return found != layer_indices_.end() ? &layers_[found->second] : nullptr;
}

Quantization GraphLayers::quantization_at(const Node& conversion) const {
  using enum Quantization::Granularity;
  Quantization found = quantization_of({&conversion, &graph_});
  found.is_dynamic = std::ranges::any_of(operand_names(conversion), [&](std::string_view name) {
    return chosen_scales_.contains(name);
  });
  if (found.is_dynamic && found.granularity == Channel) found.granularity = Token;
  return found;
}

const Node* GraphLayers::served_by(const Node& conversion) const {
  if (!is_conversion(conversion)) return nullptr;
  const Node* writer = &conversion;
  while (writer != nullptr && is_conversion(*writer)) writer = source_of(*writer);
  const Node* reader = &conversion;
  while (reader != nullptr &&
         (is_conversion(*reader) || is_constant(first_of(value_names(reader->outputs))))) {
    const Nodes readers = readers_of(*reader);
    reader = readers.empty() ? nullptr : readers.front();
  }
  const bool rounds_result = traits_of(conversion.op).is(Family::Quantize) &&
                             !is_constant(first_of(operand_names(conversion))) &&
                             !quantization_at(conversion).is_dynamic;
  return reader == nullptr || (rounds_result && writer != nullptr) ? writer : reader;
}

std::string_view GraphLayers::module_of(const Node& node) const {
  const Node* served = node.origin.module().empty() ? served_by(node) : nullptr;
  return (served != nullptr ? *served : node).origin.module();
}

std::vector<const Node*> GraphLayers::affine_tail_of(const WeightedLayer& layer) const {
  Nodes tail{layer.node};
  for (Nodes readers = readers_of(*layer.node); !readers.empty() && tail.size() < kMostMoves;
       readers = readers_of(*tail.back())) {
    const Node& next = *readers.front();
    const Traits& traits = traits_of(next.op);
    const std::string_view name = OpName(next.op).stem();
    const bool is_affine = traits.is(Family::BatchNorm, Family::Reshape, Family::Copy) ||
                           name == "add" || name == "sub" || name == "mul" || name == "div";
    if (!is_affine || count_varying_tensors(next) != 1) break;
    tail.push_back(&next);
  }
  return tail;
}

const Node* GraphLayers::producer_of(std::string_view name) const {
  const auto found = producers_.find(name);
  return found != producers_.end() ? found->second : nullptr;
}

const Node* GraphLayers::source_of(const Node& node) const {
  return producer_of(first_of(operand_names(node)));
}

GraphLayers::Nodes GraphLayers::readers_of(const Node& node) const {
  const auto found = readers_.find(first_of(value_names(node.outputs)));
  Nodes readers = found != readers_.end() ? found->second : Nodes();
  std::erase_if(readers, [](const Node* reader) {
    return traits_of(reader->op).is(Family::Scalar, Family::Annotation, Family::ChooseScale);
  });
  return readers;
}

size_t GraphLayers::count_varying_tensors(const Node& node) const {
  return std::ranges::count_if(operand_names(node), [&](std::string_view name) {
    return !is_constant(name) && graph_.type_of(name) != nullptr;
  });
}

// Zero for anything but a tensor.
int64_t GraphLayers::elements_of(std::string_view name) const {
  const TensorType* type = graph_.type_of(name);
  return type != nullptr ? element_count(largest_sizes(*type)) : 0;
}

}  // namespace etlens
