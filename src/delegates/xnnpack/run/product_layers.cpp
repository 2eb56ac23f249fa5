// Linear layers and convolutions whose filter is quantized, and stays so.
#include <cmath>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/delegates/xnnpack/rewrites.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/layers.h>
#include <etlens/ops/evaluate.h>
#include <etlens/ops/operator_table.h>
#include <etlens/ops/tuned/panels.h>
#include <etlens/ops/tuned/quantized.h>
#include <etlens/ops/tuned/simd/integer_kernels.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

enum class ProductScheme { Static, Dynamic, WeightOnly };

bool is_linear(const LayerSite& at) { return at.layer.kind == Kind::FullyConnected; }
bool has_range_for_each_pixel(const LayerSite& at) {
  return becomes_fully_connected(at.layer) && at.spec(0).datatype == Datatype::DynamicInt8;
}
bool runs_as_linear(const LayerSite& at) { return is_linear(at) || has_range_for_each_pixel(at); }
bool has_groups(const BlobValue& filter) {
  return filter.quantization.scheme == Quantization::Scheme::PerGroup;
}

bool can_be_packed(const LayerSite& at) {
  const BlobValue& filter = at.spec(1);
  const Quantization& how = filter.quantization;
  if (!filter.constant || how.zero_point != 0 || filter.sizes.size() != (is_linear(at) ? 2 : 4) ||
      element_count(filter.sizes) == 0) {
    return false;
  }
  if (!has_four_bits(filter))
    return dtype_of(filter.datatype) == DType::Int8 && !has_groups(filter);
  return is_linear(at) && !has_transposed_weights(at.layer) &&
         (!has_groups(filter) ||
          (how.stored_scales && how.group_size > 0 && how.group_size % simd::kBlock == 0 &&
           filter.sizes[1] % how.group_size == 0));
}

std::optional<ProductScheme> product_scheme_of(const LayerSite& at) {
  if (!facts_of(at.layer.kind).has_filter() || !can_be_packed(at)) return std::nullopt;
  const bool has_integer_bias =
      at.layer.inputs[2] && at.spec(2).constant && dtype_of(at.spec(2).datatype) == DType::Int32;
  if (at.is_int8(1) && !has_groups(at.spec(1)) && (!at.layer.inputs[2] || has_integer_bias)) {
    return ProductScheme::Static;
  }
  if (at.graph.unrounded(at.input(0))) {
    if (at.spec(0).quantization.token_dims == (runs_as_linear(at) ? 1 : 3))
      return ProductScheme::Dynamic;
    if (!is_linear(at)) {
      fail_unsupported(
          "XNNPACK miscomputes this convolution, whose input has several dynamic ranges in an "
          "image, as when it is shared with a 1x1 convolution");
    }
  }
  return is_linear(at) ? std::optional(ProductScheme::WeightOnly) : std::nullopt;
}

// The filter's sizes, or the filter itself, with its outputs first and its inputs last.
Tensor outputs_first(const LayerSite& at, const Tensor& filter) {
  if (at.layer.kind == Kind::DepthwiseConvolution) return permuted(filter, {3, 1, 2, 0});
  if (has_range_for_each_pixel(at)) {
    require(filter.sizes[1] == 1 && filter.sizes[2] == 1, "damaged: its filter is not 1x1");
    return selected(selected(filter, 1, 0), 1, 0);
  }
  return is_linear(at) && has_transposed_weights(at.layer) ? transposed(filter, 0, 1) : filter;
}

// What each output's sum is multiplied by.
std::vector<float> output_scales(const LayerSite& at, ProductScheme scheme, int64_t outputs) {
  std::vector<float> scales(outputs, 1);
  if (has_groups(at.spec(1))) return scales;
  const std::vector<double> given = scales_of(at.spec(1), at.named_data);
  require(given.size() == 1 || given.size() == scales.size(),
          "its filter has {} scales for {} outputs", given.size(), outputs);
  for (size_t i = 0; i < scales.size(); ++i) {
    scales[i] = static_cast<float>(given[i % given.size()]);
    if (scheme == ProductScheme::Static) {
      scales[i] = at.spec(0).quantization.scale * scales[i] / at.output().quantization.scale;
    }
    require(std::isfinite(scales[i]), "damaged: its filter has the scale {}",
            given[i % given.size()]);
  }
  return scales;
}

Tensor pack_filter(const LayerSite& at, ProductScheme scheme, std::span<const float> scales) {
  const BlobValue& filter = at.spec(1);
  if (has_four_bits(filter) && scheme != ProductScheme::Static) {
    const Tensor by_group = has_groups(filter) ? group_scales_of(filter, at.named_data) : Tensor();
    return tuned::pack_int4(nibbles_of(filter, at.named_data), filter.sizes[1], scales,
                            has_groups(filter) ? &by_group : nullptr);
  }
  Tensor levels = outputs_first(at, stored_constant(filter, at.named_data));
  if (runs_as_linear(at)) return tuned::pack_int8(levels, scales);
  if (at.layer.kind == Kind::TransposedConvolution) {
    const Operator& flip = OperatorTable::built_in().at("aten::flip.out");
    levels = std::get<Tensor>(evaluate(flip, {levels, std::vector<int64_t>{1, 2}}).front());
  }
  const int64_t groups = group_count(at.blob, at.layer);
  require(levels.sizes[0] % groups == 0, "its filter does not fit its input");
  return scheme == ProductScheme::Static ? tuned::pack_static_filters(levels, scales, groups)
                                         : tuned::pack_int8(levels, scales, groups);
}

// The packed filter, and its sizes. The file's pages are not needed again.
std::vector<Argument> filter_arguments(const LayerSite& at, ProductScheme scheme) {
  const BlobValue& filter = at.spec(1);
  const auto& stored_scales = filter.quantization.stored_scales;
  const Bytes levels = filter.constant->contents(at.named_data);
  const Bytes scale_bytes = stored_scales ? stored_scales->contents(at.named_data) : Bytes();
  require(static_cast<uint64_t>(element_count(filter.sizes)) / 2 <= levels.size(),
          "damaged: its filter is cut short");
  const Dims sizes = outputs_first(at, Tensor::without_data(DType::Int8, filter.sizes)).sizes;
  const std::vector<float> scales = output_scales(at, scheme, sizes[0]);
  const std::string form =
      format("{} {} {} {} {} {}", type_string(filter), static_cast<int>(at.layer.kind),
             at.layer.flags, static_cast<int>(scheme), filter.quantization.group_size,
             runs_as_linear(at) ? 0 : group_count(at.blob, at.layer));
  const Argument packed = at.graph.packed_filter({levels.data(), scale_bytes.data(), scales, form},
                                                 [&] { return pack_filter(at, scheme, scales); });
  release_pages(levels);
  release_pages(scale_bytes);
  return {packed, integer_list(sizes)};
}

}  // namespace

bool import_quantized_product(const LayerSite& at) {
  const std::optional<ProductScheme> scheme = product_scheme_of(at);
  if (!scheme) return false;
  std::vector<Argument> operands = filter_arguments(at, *scheme);
  std::vector<Argument> settings;
  std::string_view name = "integer";
  if (scheme == ProductScheme::Static) {
    operands.insert(operands.begin(), at.stored(0));
    operands.push_back(at.layer.inputs[2]
                           ? at.graph.constant(stored_constant(at.spec(2), at.named_data))
                           : Argument());
    settings = {{int64_t{at.spec(0).quantization.zero_point}}, level_range(at)};
  } else {
    const bool is_dynamic = scheme == ProductScheme::Dynamic;
    const Held input = is_dynamic ? *at.graph.unrounded(at.input(0)) : at.graph.real(at.input(0));
    operands.insert(operands.begin(), at.graph.reordered(input, at.plain_order(0)));
    operands.push_back(at.bias());
    const auto [min, max] = at.layer.clamp.value_or(std::pair(-HUGE_VALF, HUGE_VALF));
    settings = {{double{min}}, {double{max}}};
    name = is_dynamic ? "dynamic" : "weight_only";
  }

  Held result{.order = identity_order(at.output().sizes.size())};
  if (runs_as_linear(at)) {
    operands.insert(operands.end(), settings.begin(), settings.end());
    result.tensor = at.graph.call(format("etlens.{}_linear.default", name), std::move(operands));
  } else {
    result.tensor = quantized_convolution(at, format("etlens.{}_convolution.default", name),
                                          std::move(operands), settings);
  }
  if (scheme == ProductScheme::Static) {
    at.graph.set_stored(at.layer.output, result);
  } else {
    at.graph.set_real(at.layer.output, result);
  }
  return true;
}

}  // namespace etlens::xnnpack
