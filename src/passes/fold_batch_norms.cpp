// In inference a batch norm is `x * scale + shift` for each channel, which the weight and the bias
// of the layer before it can take over.
#include <cmath>

#include <etlens/passes/layer_weights.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// One number per channel: the constant's, or `fallback` for an absent one.
std::optional<std::vector<double>> per_channel(const Function& function, const Argument& argument,
                                               int64_t channels, double fallback) {
  if (argument.is_none()) return std::vector<double>(channels, fallback);
  const Tensor* tensor = function.constant(argument);
  if (tensor == nullptr || tensor->sizes != Dims{channels}) return std::nullopt;
  return tensor->to_doubles();
}

void fold_batch_norm(Function& function, Op& norm) {
  const Id input = norm.operand(0);
  Op* layer = function[input].producer;
  if (layer == nullptr || function.only_user(input) == nullptr ||
      function.is_used(norm.results.at(1)) || function.is_used(norm.results.at(2))) {
    return;
  }
  std::optional<LayerWeights> weights = LayerWeights::of(function, *layer);
  // In a narrower type, the scaled weights could vanish.
  if (!weights || weights->result_dim() != 1 || size_of(weights->weight().dtype) < 4) return;

  const auto numbers = [&](const Argument& argument, double fallback) {
    return per_channel(function, argument, weights->channels(), fallback);
  };
  auto scale = numbers(norm.arguments[1], 1);
  auto shift = numbers(norm.arguments[2], 0);
  const auto mean = numbers(norm.arguments[3], NAN);
  const auto variance = numbers(norm.arguments[4], NAN);
  const auto epsilon = function.known_number(norm.arguments[6]);
  if (!scale || !shift || !mean || !variance || !epsilon) return;
  for (size_t c = 0; c < scale->size(); ++c) {
    (*scale)[c] /= std::sqrt((*variance)[c] + *epsilon);
    (*shift)[c] -= (*mean)[c] * (*scale)[c];
  }
  if (weights->scale_results(*scale, *shift)) {
    function.bypass(norm, input, {Fate::Kind::Fused, layer->instruction});
  }
}

}  // namespace

void fold_batch_norms(Function& function) {
  walk(function.body(), [&](Op& op) {
    if (op.is("aten::_native_batch_norm_legit_no_training.out")) fold_batch_norm(function, op);
  });
}

}  // namespace etlens::ir
