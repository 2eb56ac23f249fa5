#include <etlens/core/error.h>
#include <etlens/ops/views.h>

namespace etlens {

size_t wrap_dim(int64_t dim, size_t rank) {
  const auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  require(dim >= -count && dim < count, "there is no dimension {} in a tensor of {}", dim, rank);
  return dim < 0 ? dim + count : dim;
}

size_t existing_dim(int64_t dim, size_t rank) {
  require(rank > 0, "there is no dimension {} in a tensor of no dimensions", dim);
  return wrap_dim(dim, rank);
}

Dims broadcast_sizes(const Dims& a, const Dims& b) {
  Dims sizes = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = sizes[sizes.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      fail("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return sizes;
}

Tensor broadcast_to(const Tensor& tensor, const Dims& sizes) {
  if (tensor.sizes == sizes) return tensor;
  if (broadcast_sizes(tensor.sizes, sizes) != sizes) {
    fail("the shape {} does not broadcast to {}", to_string(tensor.sizes), to_string(sizes));
  }
  element_count(sizes);
  Tensor view{tensor.dtype, sizes, Dims::filled(sizes.size(), 0), tensor.data, tensor.owner};
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    const size_t target = sizes.size() - tensor.rank() + dim;
    if (tensor.sizes[dim] == sizes[target]) view.strides[target] = tensor.strides[dim];
  }
  return view;
}

Tensor permuted(const Tensor& tensor, const Dims& order) {
  if (!is_dim_order(order, tensor.rank())) {
    fail("{} does not permute {}", to_string(order), counted(tensor.rank(), "dimension"));
  }
  Tensor view = tensor;
  for (size_t dim = 0; dim < order.size(); ++dim) {
    view.sizes[dim] = tensor.sizes[order[dim]];
    view.strides[dim] = tensor.strides[order[dim]];
  }
  return view;
}

Tensor transposed(const Tensor& tensor, size_t a, size_t b) {
  if (a == b) return tensor;
  require(std::max(a, b) < tensor.rank(), "there is no dimension {}", std::max(a, b));
  Dims order = identity_order(tensor.rank());
  std::swap(order[a], order[b]);
  return permuted(tensor, order);
}

Tensor unsqueezed(const Tensor& tensor, size_t dim) {
  require(dim <= tensor.rank(), "there is no dimension {}", dim);
  Tensor view = tensor;
  view.sizes.insert(dim, 1);
  view.strides.insert(dim, dim < tensor.rank() ? tensor.sizes[dim] * tensor.strides[dim] : 1);
  return view;
}

Tensor narrowed(const Tensor& tensor, size_t dim, int64_t start, int64_t length, int64_t step) {
  require(dim < tensor.rank(), "there is no dimension {} in a tensor of {}", dim, tensor.rank());
  const int64_t size = tensor.sizes[dim];
  require(start >= 0 && start <= size && length >= 0 && step > 0 &&
              (length == 0 || (start < size && length - 1 <= (size - 1 - start) / step)),
          "{} elements from index {} are out of range for dimension {}, of size {}", length, start,
          dim, size);
  Tensor view = tensor;
  view.sizes[dim] = length;
  if (length > 1) view.strides[dim] *= step;
  if (view.data != nullptr && view.numel() > 0) {
    view.data += start * tensor.strides[dim] * static_cast<int64_t>(size_of(tensor.dtype));
  }
  return view;
}

Tensor selected(const Tensor& tensor, size_t dim, int64_t index) {
  Tensor view = narrowed(tensor, dim, index, 1);
  view.sizes.erase(dim);
  view.strides.erase(dim);
  return view;
}

Dims resolve_sizes(Dims sizes, int64_t numel) {
  if (int64_t* unknown = std::find(sizes.begin(), sizes.end(), -1); unknown != sizes.end()) {
    *unknown = 1;
    const int64_t known = element_count(sizes);
    *unknown = known > 0 ? numel / known : 0;
  }
  if (element_count(sizes) != numel) {
    fail("{} cannot take the shape {}", counted(numel, "element"), to_string(sizes));
  }
  return sizes;
}

// From the innermost dimension out, each run of old dimensions that is evenly strided must be
// covered exactly by new ones.
std::optional<Tensor> reshaped(const Tensor& tensor, const Dims& sizes) {
  if (element_count(sizes) != tensor.numel()) return std::nullopt;
  Tensor view{tensor.dtype, sizes, contiguous_strides(sizes), tensor.data, tensor.owner};
  if (tensor.is_contiguous()) return view;
  size_t old_dim = tensor.rank();
  int64_t available = 1;  // Elements of the current run that no new dimension has taken.
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    while (available % sizes[dim] != 0) {
      if (old_dim-- == 0) return std::nullopt;
      if (tensor.sizes[old_dim] == 1) continue;
      if (available == 1) stride = tensor.strides[old_dim];
      if (tensor.strides[old_dim] != stride * available) return std::nullopt;
      available *= tensor.sizes[old_dim];
    }
    view.strides[dim] = stride;
    stride *= sizes[dim];
    available /= sizes[dim];
  }
  return view;
}

}  // namespace etlens
