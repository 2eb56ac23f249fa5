// Other views of a tensor's memory. Each throws if it would reach outside the tensor, and passes on
// a tensor that has no data.
#pragma once

#include <optional>

#include <etlens/core/tensor.h>

namespace etlens {

/// A dimension from 0 to rank - 1, given one that may count from the end. As in PyTorch, a tensor
/// of no dimensions accepts 0 and -1.
size_t wrap_dim(int64_t dim, size_t rank);

/// The same, but safe as an index into the sizes: it refuses a tensor of no dimensions.
size_t existing_dim(int64_t dim, size_t rank);

/// The shape to which both broadcast.
Dims broadcast_sizes(const Dims& a, const Dims& b);

Tensor broadcast_to(const Tensor& tensor, const Dims& sizes);
Tensor permuted(const Tensor& tensor, const Dims& order);
Tensor transposed(const Tensor& tensor, size_t a, size_t b);
Tensor unsqueezed(const Tensor& tensor, size_t dim);

/// `length` elements along `dim`, from `start` on and `step` apart.
Tensor narrowed(const Tensor& tensor, size_t dim, int64_t start, int64_t length, int64_t step = 1);

/// Without `dim`.
Tensor selected(const Tensor& tensor, size_t dim, int64_t index);

/// `sizes`, with a -1 replaced by what gives `numel` elements. Throws if they cannot.
Dims resolve_sizes(Dims sizes, int64_t numel);

/// The same elements in row-major order, or nothing if no strides can give that.
std::optional<Tensor> reshaped(const Tensor& tensor, const Dims& sizes);

}  // namespace etlens
