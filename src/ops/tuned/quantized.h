// Operators that compute on quantized numbers as XNNPACK does on x86-64, to the bit wherever the
// result is int8. Images are [N, H, W, C], and a padding is [top, left, bottom, right]. A `range`
// is the result's [zero point, least level, greatest level].
//
//   etlens::integer_linear.out       int8 times a packed matrix, whose scales requantize the sums
//   etlens::dynamic_linear.out       float32 that it quantizes by row, times int8 or int4
//   etlens::weight_only_linear.out   float32 times int8 or int4, in float arithmetic
//   etlens::integer_convolution.out  as integer_linear. `spread` puts gaps between the pixels
//   etlens::dynamic_convolution.out  as dynamic_linear, with a scale for each image
//   etlens::round_tokens.out         the reals that a dynamic quantization leaves of its input
//   etlens::integer_add.out          x * x_ratio + y * y_ratio, in fixed point
//   etlens::integer_mul.out          x * y * ratio
//   etlens::integer_lookup.out       any function of one level, from a table that starts at -128
//   etlens::integer_max_pool.out
//   etlens::integer_mean.out         over the third-last and second-last dimensions
//   etlens::integer_resize.out       bilinear, with weights of 11 bits
#pragma once

#include <span>

#include <etlens/core/tensor.h>

namespace etlens::tuned {

/// Packs [outputs, height, width, inputs] int8 filters for etlens::integer_convolution.
Tensor pack_static_filters(const Tensor& levels, std::span<const float> scales, int64_t groups);

/// Whether etlens::integer_add has enough bits for these ratios.
bool suits_fixed_point(float x_ratio, float y_ratio);

}  // namespace etlens::tuned
