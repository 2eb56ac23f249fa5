// The filters and biases that XNNPACK packs when it loads a program.
#pragma once

#include <etlens/delegates/xnnpack/compile/select_node.h>

namespace etlens::xnnpack {

/// The order in which a node of this kind wants the dimensions of PyTorch's filter.
Dims filter_order(Kind kind, size_t rank);

/// A contiguous tensor: itself, or a copy.
Tensor dense(const ir::Function& function, const Tensor& tensor);

struct StoredFilter {
  BlobValue filter;
  std::optional<BlobValue> bias;
};

/// Adds their bytes to `named_data`. `bias` may be null.
StoredFilter store_filter(const ir::Function& function, const SelectedNode& node,
                          const Tensor* bias, NamedData& named_data);

}  // namespace etlens::xnnpack
