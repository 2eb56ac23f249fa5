// The calls by which PT2E and torchao say that a value stands for integers.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::xnnpack {

constexpr std::string_view kQuantize = "quantized_decomposed::quantize_per_tensor.out";
constexpr std::string_view kDequantize = "quantized_decomposed::dequantize_per_tensor.out";

struct PerTensor {
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const PerTensor&) const = default;
};

/// Of 8-bit integers with one scale.
std::optional<PerTensor> per_tensor_of(const ir::Type& type);

/// Whether a call of `kQuantize` or `kDequantize` does just what XNNPACK's Convert does.
bool is_plain_conversion(const ir::Function& function, const ir::Op& op);

/// A constant of signed integers without zero points, and the calls that make real numbers of it.
struct QuantizedWeight {
  Tensor integers;             // int8, with the sizes of the real weight.
  std::vector<double> scales;  // For each output channel, those of its groups.
  int64_t group_count = 1;     // In each output channel. Only a matrix has several.
  bool fits_4_bits = false;
  std::vector<ir::Op*> calls;
};

/// `channel_dim` is the dimension of `weight` that has the output channels.
std::optional<QuantizedWeight> quantized_weight(const ir::Function& function, ir::Id weight,
                                                size_t channel_dim);

/// A value that is rounded to int8 and back, with a range that is chosen from the value itself.
struct DynamicQuantization {
  ir::Id source;
  std::vector<ir::Op*> calls;
};

std::optional<DynamicQuantization> dynamic_quantization(const ir::Function& function, ir::Id id);

}  // namespace etlens::xnnpack
