// The rows of the ranking: one for each layer as the user knows it, however often it is called.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/analysis/join/graph_layers.h>
#include <etlens/graph/model.h>

namespace etlens::comparing {

class LayerRows {
 public:
  /// Both must outlive it.
  LayerRows(const Model& model, const GraphLayers& layers);

  LayerLoss& operator[](size_t row) { return rows_[row].loss; }

  /// For a quantized layer. Returns its row.
  size_t add_weight(const WeightedLayer& layer);

  /// Returns the owner's row, and the histogram for the edge's values unless it has one already.
  std::pair<size_t, std::optional<size_t>> add_edge(const RoundedEdge& edge,
                                                    const Quantization& quantization);

  /// `noise` is the power that reaches the outputs, over that of their signal.
  void add_noise(size_t row, RangeHistogram::Role role, double noise) {
    rows_[row].noises[role] += noise;
  }

  /// Sets the layers, and adds notes on what they do not explain.
  void finish(Comparison& comparison) &&;

 private:
  struct Row {
    LayerLoss loss;
    std::map<RangeHistogram::Role, double> noises;
    std::string input_from;
    std::optional<Quantization> weight;
    std::optional<Quantization> activations;
  };

  size_t row_of(const Node& owner);
  std::string name_of(const Node& owner) const;

  const GraphLayers& layers_;
  std::map<std::string_view, std::set<std::string_view>> weights_by_module_;
  std::map<std::string_view, const Tensor*> stored_weights_;  // By the graph's names.
  std::map<std::string, size_t> rows_by_name_;
  std::vector<Row> rows_;
};

inline RangeHistogram::Role role_of(const RoundedEdge& edge) {
  return edge.is_input ? RangeHistogram::Role::Input : RangeHistogram::Role::Result;
}

/// The bins grow to hold them.
void add_values(RangeHistogram& histogram, const Tensor& values);

}  // namespace etlens::comparing
