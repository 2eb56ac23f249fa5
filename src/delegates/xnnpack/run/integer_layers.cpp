// The layers from int8 to int8 that have no filter.
#include <cmath>
#include <numbers>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/layers.h>
#include <etlens/ops/tuned/quantized.h>

namespace etlens::xnnpack {
namespace {

int8_t nearest_level(float number) {
  return static_cast<int8_t>(
      std::isnan(number) ? 0 : std::rint(std::clamp<float>(number, INT8_MIN, INT8_MAX)));
}

int8_t level_of(float real, const Quantization& how) {
  return nearest_level(real / how.scale + static_cast<float>(how.zero_point));
}

std::pair<int8_t, int8_t> clamp_levels(const LayerSite& at) {
  const auto [min, max] = at.layer.clamp.value_or(std::pair(-HUGE_VALF, HUGE_VALF));
  const int8_t greatest = level_of(max, at.output().quantization);
  return {std::min(level_of(min, at.output().quantization), greatest), greatest};
}

Argument zero_point_of(const LayerSite& at, size_t position) {
  return {int64_t{at.spec(position).quantization.zero_point}};
}

float ratio_of(const LayerSite& at, size_t position) {
  return at.spec(position).quantization.scale / at.output().quantization.scale;
}

bool keeps_levels(const LayerSite& at, size_t position) {
  const Quantization& from = at.spec(position).quantization;
  const Quantization& to = at.output().quantization;
  return from.scale == to.scale && from.zero_point == to.zero_point;
}

// In the precision in which XNNPACK fills its tables. Nothing for other kinds.
std::optional<double> function_value(const Layer& layer, float x) {
  using std::numbers::pi;
  const double half = x / 2;
  switch (layer.kind) {
    case Kind::Abs:
      return std::abs(x);
    case Kind::ApproximateGelu:
      return half * (1 + std::tanh(std::sqrt(2 / pi) * x * (1 + 0.044715 * x * x)));
    case Kind::Clamp:
      return layer.clamp ? std::min(std::max(x, layer.clamp->first), layer.clamp->second) : x;
    case Kind::Elu:
      return x < 0 ? layer.real * std::expm1(x) : x;
    case Kind::Exp:
      return std::exp(x);
    case Kind::Gelu:
      return half * (1 + std::erf(x / std::numbers::sqrt2));
    case Kind::Hardswish:
      return x / 6 * std::clamp(x + 3, 0.0F, 6.0F);
    case Kind::Negate:
      return -x;
    case Kind::Sigmoid:
      return 1 / (1 + std::exp(-double{x}));
    case Kind::Square:
      return x * x;
    case Kind::Tanh:
      return std::tanh(x);
    default:
      return std::nullopt;
  }
}

// Before the layer's clamp. Nothing unless the layer is a function of one level.
std::optional<int8_t> mapped_level(const LayerSite& at, int8_t level) {
  const Quantization& to = at.output().quantization;
  const auto steps = static_cast<float>(level - at.spec(0).quantization.zero_point);
  const auto zero_point = static_cast<float>(to.zero_point);
  const Kind kind = at.layer.kind;
  if (kind == Kind::Clamp && keeps_levels(at, 0)) return level;
  if (kind == Kind::Convert || kind == Kind::LeakyRelu) {
    // These multiply in fixed point, with 8 bits of fraction.
    const float slope = kind == Kind::LeakyRelu && steps < 0 ? at.layer.real : 1;
    const float factor = std::rint(256 * (ratio_of(at, 0) * slope));
    return nearest_level(std::floor((steps * factor + 128) / 256) + zero_point);
  }
  const auto real = function_value(at.layer, steps * at.spec(0).quantization.scale);
  if (!real) return std::nullopt;
  return nearest_level(static_cast<float>(*real) * (1 / to.scale) + zero_point);
}

// Applies `map` and then the layer's clamp.
template <class Map>
Held looked_up(const LayerSite& at, const Held& source, const Map& map) {
  const std::pair<int8_t, int8_t> bounds = clamp_levels(at);
  const Tensor table = Tensor::zeros(DType::Int8, {256});
  bool changes_any = false;
  for (int level = INT8_MIN; level <= INT8_MAX; ++level) {
    const int8_t result = std::clamp(map(static_cast<int8_t>(level)), bounds.first, bounds.second);
    table.data[level - INT8_MIN] = static_cast<std::byte>(result);
    changes_any |= result != level;
  }
  if (!changes_any) return source;
  return {at.graph.call("etlens.integer_lookup.default", {source.tensor, at.graph.constant(table)}),
          source.order};
}

std::optional<Held> binary_levels(const LayerSite& at) {
  std::vector<Argument> factors;
  if (at.layer.kind == Kind::Multiply) {
    const float product = at.spec(0).quantization.scale * at.spec(1).quantization.scale;
    factors = {{double{product / at.output().quantization.scale}}};
  } else if (tuned::suits_fixed_point(ratio_of(at, 0), ratio_of(at, 1))) {
    const double sign = at.layer.kind == Kind::Add ? 1 : -1;
    factors = {{double{ratio_of(at, 0)}}, {sign * ratio_of(at, 1)}};
  } else {
    return std::nullopt;
  }
  const Dims order = at.common_order();
  std::vector<Argument> arguments = {at.stored(0, order), at.stored(1, order), zero_point_of(at, 0),
                                     zero_point_of(at, 1)};
  arguments.insert(arguments.end(), factors.begin(), factors.end());
  arguments.push_back(level_range(at));
  const bool is_product = at.layer.kind == Kind::Multiply;
  return Held{
      at.graph.call(is_product ? "etlens.integer_mul.default" : "etlens.integer_add.default",
                    std::move(arguments)),
      order};
}

// Neither operand is packed, so the levels are multiplied as floats. Sums below 2^24 are exact.
Argument product_of_levels(const LayerSite& at) {
  const Argument left = at.graph.dequantized(at.spec(0), at.stored(0), 1);
  const Argument right = at.graph.dequantized(at.spec(1), at.stored(1, right_matrix_order(at)), 1);
  const float factor = at.spec(0).quantization.scale * at.spec(1).quantization.scale /
                       at.output().quantization.scale;
  return at.graph.quantized(at.output(), at.graph.call("matmul", {left, right}), 1.0 / factor);
}

// Before the layer's clamp.
std::optional<Held> unclamped_levels(const LayerSite& at) {
  const Layer& layer = at.layer;
  const Dims plain = identity_order(at.output().sizes.size());
  if (layer.kind == Kind::GlobalAveragePooling) {
    return Held{
        at.graph.call("etlens.integer_mean.default", {at.stored(0),
                                                      {(layer.flags & kKeepsDimensions) != 0},
                                                      zero_point_of(at, 0),
                                                      {double{ratio_of(at, 0)}},
                                                      level_range(at)}),
        plain};
  }
  if (layer.kind == Kind::BatchMatrixMultiply) return Held{product_of_levels(at), plain};
  for (size_t i = 0; i < layer.inputs.size(); ++i) {
    if (!keeps_levels(at, i)) return std::nullopt;
  }
  if (layer.kind == Kind::MaxPooling) return Held{integer_max_pooling(at), plain};
  if (layer.kind == Kind::ResizeBilinear) {
    return Held{
        at.graph.call("etlens.integer_resize.default",
                      {at.stored(0), resized_plane(at), {(layer.flags & kAlignCorners) != 0}}),
        plain};
  }
  if (layer.kind == Kind::Pad) {
    return padded(at, at.graph.stored(at.input(0)),
                  {int64_t{level_of(layer.real, at.output().quantization)}});
  }
  if (concatenated_count(layer.kind) == 0) return std::nullopt;
  const Dims order = at.common_order();
  std::vector<Argument> parts(layer.inputs.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = at.stored(i, order);
  return concatenated(at, std::move(parts), order);
}

std::optional<Held> integer_result(const LayerSite& at) {
  const Kind kind = at.layer.kind;
  if (facts_of(kind).has_filter() || !at.is_int8(at.layer.inputs.size())) return std::nullopt;
  if (kind == Kind::Add || kind == Kind::Subtract || kind == Kind::Multiply)
    return binary_levels(at);
  if (mapped_level(at, 0)) {
    return looked_up(at, at.graph.stored(at.input(0)),
                     [&](int8_t level) { return *mapped_level(at, level); });
  }
  const std::optional<Held> levels = unclamped_levels(at);
  if (!levels) return std::nullopt;
  return looked_up(at, *levels, [](int8_t level) { return level; });
}

}  // namespace

bool import_integer_layer(const LayerSite& at) {
  const std::optional<Held> result = integer_result(at);
  if (result) at.graph.set_stored(at.layer.output, *result);
  return result.has_value();
}

Argument level_range(const LayerSite& at) {
  const auto [least, greatest] = clamp_levels(at);
  return integer_list({at.output().quantization.zero_point, least, greatest});
}

}  // namespace etlens::xnnpack
