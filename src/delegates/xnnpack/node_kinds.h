#pragma once

#include <etlens/delegates/payload.h>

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

struct KindFacts : LayerKind {
  /// A letter for each slot of its table: i an input, o an output, n a number, l a list of numbers,
  /// r a real number, and f its flags.
  std::string_view layout;
  /// How the names of its events start, between bars: its own, then those of what it may become.
  std::string_view events;
};

/// The name is empty for a kind that we do not know.
const KindFacts& facts_of(Kind kind);
std::span<const KindFacts> known_kinds();

/// Whether each element of its result follows from one element of each input.
bool is_elementwise(Kind kind);

/// How many values a concatenation joins; zero for any other kind.
size_t concatenated_count(Kind kind);

}  // namespace etlens::xnnpack
