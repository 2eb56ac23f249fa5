// In inference a batch norm is `x * scale + shift` for each channel, which the weight and the bias
// of the layer before it can take over.
#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// Where a layer has its operands, and how its weight is laid out.
struct LayerForm {
  size_t weight = 1;
  std::optional<size_t> bias;
  size_t channel_dim = 0;
  int64_t groups = 1;  // Of the first dimension, if each has output channels of its own.
};

std::optional<LayerForm> form_of_layer(const Function& function, const Op& layer) {
  if (layer.is("aten::convolution.out")) {
    const auto is_transposed = function.known_number(layer.arguments[6]);
    const auto* groups = layer.arguments[8].get_if<int64_t>();
    if (is_transposed == 0) return LayerForm{1, 2, 0};
    if (is_transposed && groups != nullptr) return LayerForm{1, 2, 1, *groups};
  }
  if (layer.is("aten::linear.out") && function.type(layer.result()).rank() == 2) {
    return LayerForm{1, 2, 0};
  }
  if (layer.is("aten::mm.out")) return LayerForm{1, std::nullopt, 1};
  if (layer.is("aten::addmm.out") && function.known_number(layer.arguments[3]) == 1) {
    return LayerForm{2, 0, 1};
  }
  return std::nullopt;
}

// One number per channel: the constant's, or `fallback` for an absent one.
std::optional<std::vector<double>> per_channel(const Function& function, const Argument& argument,
                                               int64_t channels, double fallback) {
  if (argument.is_none()) return std::vector<double>(channels, fallback);
  const Tensor* tensor = function.constant(argument);
  if (tensor == nullptr || tensor->sizes != Dims{channels}) return std::nullopt;
  return tensor->to_doubles();
}

// The scale of each channel, in a shape that broadcasts against the weight.
Tensor weight_factors(const Tensor& weight, const Tensor& scale, const LayerForm& form) {
  Dims sizes = Dims::filled(weight.rank(), 1);
  sizes[form.channel_dim] = weight.sizes[form.channel_dim];
  if (form.groups > 1) sizes[0] = weight.sizes[0];
  Tensor factors = Tensor::zeros(weight.dtype, sizes);
  const int64_t per_group = weight.sizes[form.channel_dim];
  for (int64_t i = 0; i < factors.numel(); ++i) {
    const int64_t group = i / (factors.numel() / form.groups);
    copy_element(factors, i, scale, group * per_group + i % per_group);
  }
  return factors;
}

void fold_batch_norm(Function& function, Op& norm) {
  const Id input = norm.operand(0);
  Op* layer = function[input].producer;
  if (layer == nullptr || function.only_user(input) == nullptr ||
      function.is_used(norm.results.at(1)) || function.is_used(norm.results.at(2))) {
    return;
  }
  const auto form = form_of_layer(function, *layer);
  const Tensor* weight = form ? function.constant(layer->arguments[form->weight]) : nullptr;
  // In a narrower type, the scaled weights could overflow or vanish.
  if (!form || weight == nullptr || weight->numel() == 0 ||
      (weight->dtype != DType::Float32 && weight->dtype != DType::Float64)) {
    return;
  }

  const int64_t channels = weight->sizes[form->channel_dim] * form->groups;
  const auto numbers = [&](const Argument& argument, double fallback) {
    return per_channel(function, argument, channels, fallback);
  };
  const auto bias = numbers(form->bias ? layer->arguments[*form->bias] : Argument(), 0);
  const auto gain = numbers(norm.arguments[1], 1);
  const auto offset = numbers(norm.arguments[2], 0);
  const auto mean = numbers(norm.arguments[3], NAN);
  const auto variance = numbers(norm.arguments[4], NAN);
  const auto epsilon = function.known_number(norm.arguments[6]);
  if (!bias || !gain || !offset || !mean || !variance || !epsilon) return;

  const Tensor scale = Tensor::zeros(weight->dtype, {channels});
  const Tensor shift = Tensor::zeros(weight->dtype, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    const double factor = (*gain)[c] / std::sqrt((*variance)[c] + *epsilon);
    const double added = ((*bias)[c] - (*mean)[c]) * factor + (*offset)[c];
    if (!std::isfinite(added)) return;  // Let the norm make its own NaNs.
    store(scale, c, factor);
    store(shift, c, added);
  }

  const std::string& stem = function[input].name;
  const std::string& path = function[layer->operand(form->weight)].weight_path;
  const Id new_weight = function.add_constant(
      function.evaluate("aten::mul.out", {*weight, weight_factors(*weight, scale, *form)}),
      stem + "_weight", path);
  // The layer may have had no bias.
  const Id new_bias = function.add_constant(
      shift, stem + "_bias", path.empty() ? "" : path.substr(0, path.rfind('.') + 1) + "bias");
  if (form->bias) {
    std::vector<Argument> arguments = layer->arguments;
    arguments[form->weight] = new_weight;
    arguments[*form->bias] = new_bias;
    function.set_arguments(*layer, std::move(arguments));
  } else {
    function.set_call(*layer, "aten::addmm.out", {new_bias, layer->arguments[0], new_weight, 1, 1});
  }
  function.bypass(norm, input, {Fate::Kind::Fused, layer->instruction});
}

}  // namespace

void fold_batch_norms(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (op.is("aten::_native_batch_norm_legit_no_training.out")) fold_batch_norm(function, op);
  });
}

}  // namespace etlens::ir
