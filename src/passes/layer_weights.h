// The weight and the bias of a matrix product or a convolution, which can take over a factor and an
// addend for each channel.
#pragma once

#include <optional>
#include <span>

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Notes that the model has no value like the call's result, so that `compare` looks for none.
void mark_rescaled(Op& op);

/// A tensor of one dimension.
Tensor vector_of(std::span<const double> numbers, DType dtype = DType::Float32);

class LayerWeights {
 public:
  /// Nothing unless the call is such a layer, with a floating-point weight and bias that are
  /// constants. A linear layer may have any rank.
  static std::optional<LayerWeights> of(Function& function, Op& layer);

  const Tensor& weight() const { return *function_->constant(layer_->arguments[weight_]); }
  int64_t channels() const { return weight().sizes[channel_dim_] * groups_; }

  /// The dimension of the layer's result that has the channels.
  size_t result_dim() const;

  /// Whether another call or method may read the weight, so that a scaled one would be stored
  /// beside it.
  bool is_shared() const {
    return function_->shares_weights || function_->only_user(layer_->operand(weight_)) == nullptr;
  }

  /// Makes the layer give `result * scale + shift`. Either may be empty. Returns false, and changes
  /// nothing, if a number would leave the range of the layer's dtype.
  bool scale_results(std::span<const double> scale, std::span<const double> shift);

  /// Makes a linear layer compute on `input * scale + shift`, with a number for each feature.
  /// Either may be empty. A convolution that is not transposed can take a scale.
  void scale_inputs(std::span<const double> scale, std::span<const double> shift);

 private:
  LayerWeights(Function& function, Op& layer) : function_(&function), layer_(&layer) {}

  std::vector<double> bias() const;
  Tensor input_factors(std::span<const double> scale) const;
  Tensor result_factors(std::span<const double> scale) const;
  void replace(const std::optional<Tensor>& weight, const std::optional<Tensor>& bias);

  Function* function_;
  Op* layer_;
  size_t weight_ = 1;               // Positions among the arguments.
  std::optional<size_t> bias_ = 2;  // An `mm` has none.
  size_t channel_dim_ = 0;          // Of the weight.
  int64_t groups_ = 1;  // Of the weight's first dimension, if each has output channels of its own.
};

}  // namespace etlens::ir
