#pragma once

#include <cstdint>
#include <string_view>

namespace etlens::xnnpack {

/// Numbered as in the blob.
enum class Kind : uint8_t {
  // clang-format off
  Add = 1, FullyConnected, Softmax, Sigmoid, Transpose, Clamp, Convolution, Divide, ResizeBilinear,
  Pad, AveragePooling, Minimum, DepthwiseConvolution, MaxPooling, Multiply, Subtract, Floor, Convert,
  GlobalAveragePooling, Reshape, ArgMaxPooling, SquareRoot, Ceiling, Hardswish, LeakyRelu, Maximum,
  Negate, Square, Elu, Abs, Prelu, Concatenate2, Concatenate3, Concatenate4, Slice, Attention,
  BatchMatrixMultiply, Concatenate5, TransposedConvolution, ReciprocalSquareRoot, Log, Gelu, Tanh,
  Exp, Sin, Copy, Cos, ApproximateGelu,
  // clang-format on
};

struct KindFacts {
  std::string_view name;  // Empty for a kind that we do not know.
  /// A letter for each slot of its table: i an input, o an output, n a number, l a list of numbers,
  /// r a real number, and f its flags.
  std::string_view layout;
};

KindFacts facts_of(Kind kind);

/// How many values a concatenation joins; zero for any other kind.
size_t concatenated_count(Kind kind);

}  // namespace etlens::xnnpack
