// Which of XNNPACK's nodes computes a call, or why none can.
#pragma once

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/compile/quantized.h>

namespace etlens::xnnpack {

constexpr size_t kMostDims = 6;

/// XNNPACK keeps one running total along a dimension, which drifts beyond so many terms.
constexpr int64_t kLongestMean = 1 << 13;

inline bool is_node_float(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float16;
}

/// How a node that has a filter, or that could work on integers, computes.
enum class Precision {
  Float,
  Static,     ///< From int8 to int8.
  Dynamic,    ///< It quantizes its input at run time, and has an integer filter.
  WeightOnly  ///< Only its filter is of integers.
};

struct SelectedNode {
  /// With the settings that do not depend on the layout of its values.
  Layer layer;
  std::vector<ir::Id> inputs;  // Without a filter or a bias.
  ir::Id result;

  Precision precision = Precision::Float;
  std::optional<std::variant<Tensor, QuantizedWeight>> filter;  // In PyTorch's layout.

  // Other calls that the node computes too, in order.
  std::vector<ir::Op*> before;
  std::vector<ir::Op*> after;
};

struct Selection {
  std::optional<SelectedNode> node;
  std::string obstacle;  // If there is no node. For the user.
};

/// The node that a call becomes if its arguments allow. `select_node` may choose a variant of it.
std::optional<Kind> kind_for(const ir::Op& op);

Selection select_node(const ir::Function& function, const ir::Op& op);

/// Of a call that is a ReLU or another clamp with constant bounds.
std::optional<std::pair<float, float>> clamp_range(const ir::Function& function, const ir::Op& op);

/// The part that a slice takes. Past the end of a dynamic dimension, it takes what there is.
struct SliceRange {
  size_t dim = 0;
  int64_t start = 0;
  int64_t length = 0;
};

/// Nothing unless the call is a slice with a step of 1, whose start is known now.
std::optional<SliceRange> slice_range(const ir::Function& function, const ir::Op& op);

/// The dimensions whose size is not always 1.
Dims long_dims(const ir::Type& type);

}  // namespace etlens::xnnpack
