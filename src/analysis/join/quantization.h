// How the elements of a tensor stand for real numbers.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include <etlens/graph/graph.h>

namespace etlens {

struct Quantization {
  /// Which elements have a scale in common. Narrow floats have no scale.
  enum class Granularity { None, Tensor, Channel, Group, Token };

  std::string type;  // "int8", "int4", "float16".
  Granularity granularity = Granularity::None;
  int64_t group_size = 0;   // Zero if it is unknown.
  bool is_dynamic = false;  // Each call chooses the scales.
  std::optional<double> scale;
  std::optional<double> zero_point;
  double least_level = 0;
  double most_level = 0;

  /// The real numbers that it can hold, if there is one fixed scale.
  std::optional<std::pair<double, double>> range() const;

  bool operator==(const Quantization&) const = default;
};

/// Of the integers that a quantize writes, or that a dequantize reads. One node does not tell
/// `is_dynamic`.
Quantization quantization_of(const PlacedNode& conversion);

/// "int8, scale 0.02865, zero point 10", "int8, dynamic per token", "int4, groups of 32".
std::string to_string(const Quantization& quantization);

}  // namespace etlens
