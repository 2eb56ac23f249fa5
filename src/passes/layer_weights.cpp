#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/passes/layer_weights.h>

namespace etlens::ir {
namespace {

bool is_all_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.to_doubles(), [](double x) { return std::isfinite(x); });
}

}  // namespace

void mark_rescaled(Op& op) {
  if (!op.origin) return;
  Origin origin = *op.origin;
  origin.is_rescaled = true;
  op.origin = std::make_shared<const Origin>(std::move(origin));
}

Tensor vector_of(std::span<const double> numbers, DType dtype) {
  Tensor tensor = Tensor::zeros(dtype, {std::ssize(numbers)});
  for (int64_t i = 0; i < tensor.numel(); ++i) store(tensor, i, numbers[i]);
  return tensor;
}

std::optional<LayerWeights> LayerWeights::of(Function& function, Op& layer) {
  LayerWeights found(function, layer);
  if (layer.is("aten::convolution.out")) {
    const auto is_transposed = function.known_number(layer.arguments[6]);
    const auto* groups = layer.arguments[8].get_if<int64_t>();
    if (!is_transposed || groups == nullptr) return std::nullopt;
    if (is_transposed != 0) {
      found.channel_dim_ = 1;
      found.groups_ = *groups;
    }
  } else if (layer.is("aten::mm.out")) {
    found.bias_.reset();
    found.channel_dim_ = 1;
  } else if (layer.is("aten::addmm.out") && function.known_number(layer.arguments[3]) == 1) {
    found.weight_ = 2;
    found.bias_ = 0;
    found.channel_dim_ = 1;
  } else if (!layer.is("aten::linear.out")) {
    return std::nullopt;
  }
  const Tensor* weight = function.constant(layer.arguments[found.weight_]);
  if (weight == nullptr || weight->rank() < 2 || weight->numel() == 0 ||
      !is_floating(weight->dtype)) {
    return std::nullopt;
  }
  if (!found.bias_ || layer.arguments[*found.bias_].is_none()) return found;
  const Tensor* bias = function.constant(layer.arguments[*found.bias_]);
  if (bias == nullptr || bias->sizes != Dims{found.channels()}) return std::nullopt;
  return found;
}

size_t LayerWeights::result_dim() const {
  return layer_->is("aten::convolution.out") ? 1 : function_->type(layer_->result()).rank() - 1;
}

std::vector<double> LayerWeights::bias() const {
  const Tensor* stored = bias_ ? function_->constant(layer_->arguments[*bias_]) : nullptr;
  return stored != nullptr ? stored->to_doubles() : std::vector<double>(channels());
}

// The scale of each channel, in a shape that broadcasts against the weight.
Tensor LayerWeights::result_factors(std::span<const double> scale) const {
  const int64_t per_group = weight().sizes[channel_dim_];
  Dims sizes = Dims::filled(weight().rank(), 1);
  sizes[channel_dim_] = per_group;
  if (groups_ > 1) sizes[0] = weight().sizes[0];
  Tensor factors = Tensor::zeros(weight().dtype, sizes);
  for (int64_t i = 0; i < factors.numel(); ++i) {
    const int64_t group = i / (factors.numel() / groups_);
    store(factors, i, scale[group * per_group + i % per_group]);
  }
  return factors;
}

Tensor LayerWeights::input_factors(std::span<const double> scale) const {
  const int64_t per_group = weight().sizes[1];
  const int64_t groups = std::ssize(scale) / per_group;
  Dims sizes = Dims::filled(weight().rank(), 1);
  sizes[0] = groups > 1 ? weight().sizes[0] : 1;
  sizes[1] = per_group;
  Tensor factors = Tensor::zeros(weight().dtype, sizes);
  for (int64_t i = 0; i < factors.numel(); ++i) {
    const int64_t group = i / (factors.numel() / groups);
    store(factors, i, scale[group * per_group + i % per_group]);
  }
  return factors;
}

bool LayerWeights::scale_results(std::span<const double> scale, std::span<const double> shift) {
  const DType dtype = weight().dtype;
  std::vector<double> sums = bias();
  for (size_t c = 0; c < sums.size(); ++c) {
    sums[c] = sums[c] * (scale.empty() ? 1 : scale[c]) + (shift.empty() ? 0 : shift[c]);
  }
  const Tensor new_bias = vector_of(sums, dtype);
  if (!is_all_finite(new_bias)) return false;
  std::optional<Tensor> new_weight;
  if (!scale.empty()) {
    new_weight = function_->evaluate("aten::mul.out", {weight(), result_factors(scale)});
    if (is_half(dtype) && !is_all_finite(*new_weight)) return false;
  }
  const bool has_bias = !shift.empty() || (bias_ && !layer_->arguments[*bias_].is_none());
  replace(new_weight, has_bias ? std::optional(new_bias) : std::nullopt);
  return true;
}

void LayerWeights::scale_inputs(std::span<const double> scale, std::span<const double> shift) {
  const DType dtype = weight().dtype;
  std::optional<Tensor> new_weight;
  std::optional<Tensor> new_bias;
  if (!shift.empty()) {
    new_bias = function_->evaluate("aten::linear.out",
                                   {vector_of(shift, dtype), weight(), vector_of(bias(), dtype)});
  }
  if (!scale.empty()) {
    new_weight = function_->evaluate("aten::mul.out", {weight(), input_factors(scale)});
  }
  replace(new_weight, new_bias);
}

void LayerWeights::replace(const std::optional<Tensor>& weight, const std::optional<Tensor>& bias) {
  const std::string& stem = (*function_)[layer_->result()].name;
  const std::string& path = (*function_)[layer_->operand(weight_)].weight_path;
  std::vector<Argument> arguments = layer_->arguments;
  if (weight) arguments[weight_] = function_->add_constant(*weight, stem + "_weight", path);
  if (bias) {
    // The layer may have had no bias.
    const Id added = function_->add_constant(
        *bias, stem + "_bias", path.empty() ? "" : path.substr(0, path.rfind('.') + 1) + "bias");
    if (!bias_) {
      function_->set_call(*layer_, "aten::addmm.out", {added, arguments[0], arguments[1], 1, 1});
      *this = of(*function_, *layer_).value();
      return;
    }
    arguments[*bias_] = added;
  }
  function_->set_arguments(*layer_, std::move(arguments));
}

}  // namespace etlens::ir
