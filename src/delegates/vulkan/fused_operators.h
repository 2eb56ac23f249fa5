// The operators that Vulkan's exporter makes, and the ATen ones that it stores in a way of its own.
#pragma once

#include <etlens/delegates/payload.h>

namespace etlens::vulkan {

struct FusedOperator : LayerKind {
  std::array<size_t, 3> positions = {0, 1, 2};  // Of its input, its filter and its bias.
  std::optional<size_t> scales;                 // The position of its weight's scales.
  std::optional<size_t> nibbles;                // Of a weight that has two elements in each byte.
};

std::span<const FusedOperator> fused_operators();
const compiler::Rules& operator_rules();

}  // namespace etlens::vulkan
