// How plain kernels reach elements. They compute in just two types, double and int64_t, and convert
// on the way in and out. That is slow, but it is one loop for all dtypes, and rounds only once.
#pragma once

#include <array>

#include <etlens/ops/call.h>

namespace etlens {

/// The element `offset` elements from the tensor's first. Throws for a dtype with no arithmetic.
double load_real(const Tensor& tensor, int64_t offset);
int64_t load_integer(const Tensor& tensor, int64_t offset);

/// These convert as PyTorch does: integers wrap, reals truncate, and a bool is "not zero".
void store(const Tensor& tensor, int64_t offset, double value);
void store(const Tensor& tensor, int64_t offset, int64_t value);
void store(const Tensor& tensor, int64_t offset, const Scalar& value);

template <class T>
T load(const Tensor& tensor, int64_t offset) {
  if constexpr (std::is_same_v<T, double>) return load_real(tensor, offset);
  if constexpr (std::is_same_v<T, int64_t>) return load_integer(tensor, offset);
}

/// Copies the bits if the dtypes agree, and otherwise converts.
void copy_element(const Tensor& to, int64_t to_offset, const Tensor& from, int64_t from_offset);

/// The two must have one shape.
void copy_elements(const Tensor& to, const Tensor& from);
/// A copy in that dtype, or the tensor itself if it has it.
Tensor converted(const Tensor& tensor, DType dtype);
void fill_elements(const Tensor& tensor, const Scalar& value);

inline int64_t offset_of(const Tensor& tensor, const Dims& index) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < index.size(); ++dim) offset += index[dim] * tensor.strides[dim];
  return offset;
}

/// Calls `visit(const Dims& index)` for each index, in row-major order.
template <class Visit>
void for_each_index(const Dims& sizes, Visit visit) {
  Dims index = Dims::filled(sizes.size(), 0);
  for (int64_t remaining = element_count(sizes); remaining > 0; --remaining) {
    visit(static_cast<const Dims&>(index));
    for (size_t dim = sizes.size(); dim-- > 0 && ++index[dim] == sizes[dim];) index[dim] = 0;
  }
}

/// Calls `visit(const std::array<int64_t, N>& offsets)` for each element of tensors of one shape,
/// in row-major order.
template <size_t N, class Visit>
void for_each_offset(const std::array<const Tensor*, N>& tensors, Visit visit) {
  const Dims& sizes = tensors[0]->sizes;
  Dims index = Dims::filled(sizes.size(), 0);
  std::array<int64_t, N> offsets{};
  for (int64_t remaining = element_count(sizes); remaining > 0; --remaining) {
    visit(static_cast<const std::array<int64_t, N>&>(offsets));
    for (size_t dim = sizes.size(); dim-- > 0;) {
      const bool wraps = ++index[dim] == sizes[dim];
      const int64_t steps = wraps ? 1 - sizes[dim] : 1;
      for (size_t i = 0; i < N; ++i) offsets[i] += steps * tensors[i]->strides[dim];
      if (!wraps) break;
      index[dim] = 0;
    }
  }
}

}  // namespace etlens
