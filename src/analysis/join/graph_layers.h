// A graph as layers with weights, and the places where it rounds values. Quantizers spell both with
// extra nodes, which belong to no module of the user's.
#pragma once

#include <set>
#include <unordered_map>

#include <etlens/analysis/join/quantization.h>
#include <etlens/ops/traits.h>

namespace etlens {

/// A product or a convolution with a constant, or a lookup in a constant table.
struct WeightedLayer {
  const Node* node = nullptr;
  /// Gives its result: `node`, the sum that adds its bias, or what scales a table's rows.
  const Node* end = nullptr;
  Family family = Family::Product;  // Or Convolution, or Gather.
  int64_t channels = 0;             // Of its result.
  std::string_view weight;          // The graph's input that it comes from.
  std::optional<Quantization> quantization;
};

/// A value that reaches one reader through a quantize and a dequantize.
struct RoundedEdge {
  const Node* quantize = nullptr;
  const Node* dequantize = nullptr;
  const Node* reader = nullptr;  // Null for an output of the graph.
  /// Whose loss it is: the layer that reads the value, or else the layer that wrote it, or else an
  /// operator without weights.
  const Node* owner = nullptr;
  const WeightedLayer* writer = nullptr;  // May be null.
  bool is_input = true;                   // Of `owner`, and not its result.
  bool is_repeated = false;  // An earlier one left the value on these steps, so nothing is lost.
};

/// It leaves out the graph's bodies. The graph must outlive it.
class GraphLayers {
 public:
  explicit GraphLayers(const ExportedGraph& exported);
  /// `weights` are the inputs that are the same in every call.
  GraphLayers(const Graph& graph, std::set<std::string_view> weights);
  GraphLayers(const GraphLayers&) = delete;
  GraphLayers& operator=(const GraphLayers&) = delete;

  /// Both in the graph's order.
  const std::vector<WeightedLayer>& layers() const { return layers_; }
  const std::vector<RoundedEdge>& rounded_edges() const { return rounded_edges_; }

  bool is_quantized() const;

  /// Null if the node is none.
  const WeightedLayer* layer_at(const Node* node) const;

  /// Whether it follows from weights alone. What is looked up in a table does not count.
  bool is_constant(std::string_view name) const { return constants_.contains(name); }

  /// Whether the node only quantizes, dequantizes, widens a weight, or works out scales.
  bool is_conversion(const Node& node) const { return conversions_.contains(&node); }

  /// Of a quantize or a dequantize.
  Quantization quantization_at(const Node& conversion) const;

  /// The operator that a conversion serves: for a quantize with a fixed scale the one whose result
  /// it rounds, and else the one that reads it. Null for other nodes.
  const Node* served_by(const Node& conversion) const;

  /// The node's own module, or else that of the operator that it serves.
  std::string_view module_of(const Node& node) const;

  /// The layer's node, and the chain after it that only reshapes, or applies constants.
  std::vector<const Node*> affine_tail_of(const WeightedLayer& layer) const;

 private:
  using Nodes = std::vector<const Node*>;

  void index(const Node& node);
  void add_if_layer(const Node& node);
  const Node* end_of(const Node& node, Family family) const;
  void describe_weight(std::string_view operand, WeightedLayer& layer) const;
  void add_rounded_edges(const Node& dequantize);
  bool lies_on_steps(std::string_view name, const Quantization& steps, size_t depth) const;
  const WeightedLayer* layer_reading(const Node& reader, size_t depth) const;
  const WeightedLayer* layer_writing(const Node& quantize) const;

  const Node* producer_of(std::string_view name) const;
  const Node* source_of(const Node& node) const;  // The producer of its first operand.
  Nodes readers_of(const Node& node) const;       // Of the elements of its first result.
  size_t count_varying_tensors(const Node& node) const;
  int64_t elements_of(std::string_view name) const;

  const Graph& graph_;
  std::set<std::string_view> constants_;
  std::set<std::string_view> chosen_scales_;
  std::set<const Node*> conversions_;
  NameViewMap<const Node*> producers_;
  NameViewMap<Nodes> readers_;
  std::vector<WeightedLayer> layers_;
  std::unordered_map<const Node*, size_t> layer_indices_;
  std::vector<RoundedEdge> rounded_edges_;
};

}  // namespace etlens
