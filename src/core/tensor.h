#pragma once

#include <memory>
#include <string>
#include <vector>

#include <etlens/core/bytes.h>
#include <etlens/core/dims.h>
#include <etlens/core/dtype.h>

namespace etlens {

/// A strided view of elements. Copies share the elements.
///
/// A tensor that comes from a file lies in the file's mapping: it is read-only, and may be
/// unaligned. One whose elements were not saved has a shape but no data.
struct Tensor {
  DType dtype = DType::Float32;
  Dims sizes;
  Dims strides;  // In elements, and never negative.
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;  // Null when someone else keeps `data` alive.

  static Tensor zeros(DType dtype, const Dims& sizes);
  static Tensor without_data(DType dtype, const Dims& sizes);

  /// A view of `storage` from `byte_offset` on. Throws unless every element lies inside it.
  static Tensor view(DType dtype, const Dims& sizes, const Dims& strides, const Bytes& storage,
                     uint64_t byte_offset = 0);

  size_t rank() const { return sizes.size(); }
  int64_t numel() const { return element_count(sizes); }
  size_t nbytes() const { return numel() * size_of(dtype); }
  bool has_data() const { return data != nullptr || numel() == 0; }
  bool is_contiguous() const;

  /// The bytes from the first element to the end of the last.
  uint64_t span_bytes() const;

  /// Calls `visit(const std::byte*)` for each element in row-major order, whatever the strides.
  template <class Visit>
  void for_each_element(Visit visit) const;

  /// The elements in row-major order.
  std::vector<double> to_doubles() const;

  /// An aligned, writable, contiguous copy.
  Tensor clone() const;

  /// The same elements in row-major order, under sizes of the same product. A view, if it can be.
  Tensor reshaped(const Dims& new_sizes) const;
};

/// A complex tensor's parts, along one more dimension of size 2. Any other tensor as it is.
Tensor as_reals(Tensor tensor);

/// "f32[2, 3]".
std::string type_string(DType dtype, const Dims& sizes);
inline std::string type_string(const Tensor& tensor) {
  return type_string(tensor.dtype, tensor.sizes);
}

/// Whether dtype, shape and every element's bits agree. So a NaN equals itself.
bool same_bits(const Tensor& a, const Tensor& b);

/// Whether no element has a bit set.
bool is_all_zeros(const Tensor& tensor);

template <class Visit>
void Tensor::for_each_element(Visit visit) const {
  const auto element_size = static_cast<int64_t>(size_of(dtype));
  Dims index = Dims::filled(rank(), 0);
  int64_t offset = 0;
  for (int64_t remaining = numel(); remaining > 0; --remaining) {
    visit(static_cast<const std::byte*>(data + offset * element_size));
    for (size_t dim = rank(); dim-- > 0;) {
      if (++index[dim] < sizes[dim]) {
        offset += strides[dim];
        break;
      }
      offset -= strides[dim] * (sizes[dim] - 1);
      index[dim] = 0;
    }
  }
}

}  // namespace etlens
