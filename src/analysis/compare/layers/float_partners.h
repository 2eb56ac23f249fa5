// What each quantized layer would give if its weight were the float model's.
//
// The weights themselves cannot be compared. A quantizer folds batch norms into them, moves factors
// from one layer to the next, and changes a weight or a bias on purpose to undo the rounding of
// others. So results are compared, of layers that had the same input.
#pragma once

#include <etlens/analysis/join/graph_layers.h>
#include <etlens/evaluator/evaluator.h>

namespace etlens::comparing {

class FloatPartners {
 public:
  /// `float_model` is functionalized. All arguments must outlive it.
  FloatPartners(const GraphLayers& quantized, const Model& float_model, Evaluator& evaluator);

  /// Runs the float model, for the next call of the quantized one.
  void start_call(std::span<const Value> inputs);

  /// `layer` is an index into the quantized model's layers, and `actual` its result in this call.
  /// Nothing if the float model has no such layer, or `actual` only goes into a fit.
  std::optional<Tensor> ideal_result(size_t layer, const Tensor& actual);

  /// A rescaled layer's result is `gain * y + offset` in each channel, where the float model has y.
  /// Until `finish_fits`, calls serve to find those numbers.
  bool needs_more_calls() const;
  void finish_fits() { is_fitting_ = false; }

 private:
  // A straight line by least squares.
  struct Line {
    void add(double x, double y);
    double operator()(double x) const;

    double count = 0;
    double mean_x = 0;
    double mean_y = 0;
    double variation = 0;  // Of x: the sum of the squares of its deviations.
    double covariation = 0;
  };

  struct Partner {
    /// The float model's nodes that may give the result. The first call leaves the nearest.
    std::vector<const Node*> candidates;
    bool is_rescaled = false;
    bool is_transposed = false;  // A convolution became a product, which has its channels last.
    std::vector<Line> lines;     // By channel.
  };

  void match_layers();
  std::optional<Tensor> take_nearest(Partner& partner, const Tensor& actual);

  const GraphLayers& quantized_;
  const Model& float_model_;
  GraphLayers float_layers_;
  Evaluator& evaluator_;
  std::vector<Partner> partners_;                    // By layer.
  std::unordered_map<const Node*, Tensor> results_;  // Of the candidates, in this call.
  bool is_fitting_ = true;
  bool has_run_ = false;
};

}  // namespace etlens::comparing
