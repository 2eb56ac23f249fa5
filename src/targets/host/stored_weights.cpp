#include <etlens/ops/promotion.h>
#include <etlens/ops/views.h>
#include <etlens/passes/passes.h>
#include <etlens/targets/host/host.h>
#include <etlens/targets/host/stored_weights.h>

namespace etlens::ir {
namespace {

bool has_known_settings(const Function& function, const Op& op) {
  return op.is_pure() && op.results.size() == 1 && !op.arguments.empty() &&
         std::all_of(op.arguments.begin() + 1, op.arguments.end(),
                     [&](const Argument& argument) { return function.is_known(argument); });
}

bool only_reorders(const Op& op) {
  return op.op != nullptr && op.op->view != nullptr &&
         op.op->traits.is(Family::Permute, Family::Transpose);
}

std::optional<Tensor> known_tensor(const Function& function, const Argument& argument) {
  return as_tensor(to_value(argument, [&](Id id) { return function.stand_in(id); }));
}

// Of a symmetric dequantization, by tensor or by channel.
std::optional<Tensor> dequantizing_scales(const Function& function, const Op& op,
                                          const Dims& sizes) {
  const bool has_channels = op.is("quantized_decomposed::dequantize_per_channel.out");
  if (!has_channels && !op.is("quantized_decomposed::dequantize_per_tensor.out"))
    return std::nullopt;
  const std::optional<Tensor> scales = known_tensor(function, op.arguments[1]);
  const std::optional<Tensor> zero_points = known_tensor(function, op.arguments[2]);
  const auto is_zero = [](double number) { return number == 0; };
  if (!scales || (zero_points && !std::ranges::all_of(zero_points->to_doubles(), is_zero)))
    return std::nullopt;
  Dims shape = Dims::filled(sizes.size(), 1);
  if (has_channels) {
    const auto axis = static_cast<int64_t>(function.known_number(op.arguments[3]).value_or(0));
    shape[existing_dim(axis, sizes.size())] = scales->numel();
  }
  return broadcast_to(scales->reshaped(shape), sizes);
}

// The weight that `op` itself widens to float32.
std::optional<StoredWeight> weight_widened_by(const Function& function, const Op& op) {
  if (!has_known_settings(function, op) || !function.is_float32(op.result())) return std::nullopt;
  const Tensor* stored = function.constant(op.arguments[0]);
  if (stored == nullptr || stored->numel() == 0) return std::nullopt;
  if (op.op->traits.is(Family::Cast) && is_half(stored->dtype)) return StoredWeight{*stored};
  if (stored->dtype != DType::Int8) return std::nullopt;
  const std::optional<Tensor> scales = dequantizing_scales(function, op, stored->sizes);
  if (!scales) return std::nullopt;
  return StoredWeight{*stored, scales};
}

bool serves_only_layers(const Function& function, Id id) {
  return std::ranges::all_of(function[id].users, [&](const Op* user) {
    if (only_reorders(*user)) return serves_only_layers(function, user->result());
    return user->op != nullptr && user->op->traits.is_product();
  });
}

}  // namespace

std::optional<StoredWeight> stored_weight(const Function& function, const Argument& argument) {
  if (const Tensor* weight = function.constant(argument)) {
    const bool is_float = weight->dtype == DType::Float32 || is_half(weight->dtype);
    if (!is_float || weight->numel() == 0) return std::nullopt;
    return StoredWeight{*weight};
  }
  const Op* maker = function.producer(argument);
  if (maker == nullptr) return std::nullopt;
  if (!only_reorders(*maker)) return weight_widened_by(function, *maker);
  std::optional<StoredWeight> weight = stored_weight(function, maker->arguments[0]);
  if (!weight || !has_known_settings(function, *maker)) return std::nullopt;
  std::vector<Operand> operands = maker->operands([&](Id id) { return function.stand_in(id); });
  weight->change_view([&](const Tensor& tensor) {
    operands[0] = tensor;
    return evaluate_view(*maker->op, operands);
  });
  return weight;
}

std::optional<std::vector<float>> scales_along(const Tensor& scales, size_t dim) {
  Tensor line = scales;
  for (size_t other = 0; other < scales.rank(); ++other) {
    if (other == dim) continue;
    if (scales.sizes[other] > 1 && scales.strides[other] != 0) return std::nullopt;
    line.sizes[other] = 1;
  }
  const std::vector<double> numbers = line.to_doubles();
  return std::vector<float>(numbers.begin(), numbers.end());
}

void fold_all_but_narrow_weights(Function& function) {
  const auto is_known = [&](const Argument& argument) { return function.is_known(argument); };
  walk(function.body(), [&](const Op& op) {
    if (op.results.empty() || !std::ranges::all_of(op.arguments, is_known)) return;
    const std::optional<StoredWeight> weight = weight_widened_by(function, op);
    const bool stays_narrow =
        weight && weight->elements.rank() > 1 && serves_only_layers(function, op.result());
    if (!stays_narrow) fold_value(function, op.result());
  });
}

}  // namespace etlens::ir
