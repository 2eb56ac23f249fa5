// The operators that tuned mode puts in place of a program's own. They compute in float32.
// A layer's packed weight may be narrower, and its input and result may be of half precision.
//
//   etlens::pack_matrix.out       a [K, N] matrix, as panels for etlens::linear
//   etlens::linear.out            activation(input x matrix + bias + residual)
//   etlens::pack_convolution.out  a [O, I / groups, kh, kw] weight, for etlens::convolution
//   etlens::convolution.out       activation(convolution + bias + residual), best channels-last
//   etlens::attention.out         softmax(scale query key^T + mask) value
#pragma once

#include <cstdint>

namespace etlens {

/// What a fused operator applies last. Clamp has the operator's `min` and `max` for bounds.
enum class Activation : int64_t { None, Clamp, Gelu, GeluTanh, Silu, Hardswish };

}  // namespace etlens
