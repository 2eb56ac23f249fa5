// Reads any tensor's elements as doubles, a block at a time, so that one loop serves all dtypes and
// strides without a copy of the whole.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include <etlens/core/tensor.h>

namespace etlens {

class ElementReader {
 public:
  static constexpr size_t kBlock = 512;

  /// The tensor must have data, and outlive the reader.
  explicit ElementReader(const Tensor& tensor);

  /// The next elements in row-major order: kBlock of them, until the last. Empty at the end.
  std::span<const double> next();

 private:
  const Tensor& tensor_;
  bool is_contiguous_;
  int64_t remaining_;
  int64_t offset_ = 0;
  Dims index_;
  std::array<double, kBlock> block_{};
};

/// Calls `visit(element, position)` for each element, in row-major order.
template <class Visit>
void for_each_element(const Tensor& tensor, Visit visit) {
  ElementReader reader(tensor);
  int64_t position = 0;
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    for (const double element : block) visit(element, position++);
  }
}

/// Calls `visit(a, b)` for each pair of elements of two tensors with equally many.
template <class Visit>
void for_each_pair(const Tensor& first, const Tensor& second, Visit visit) {
  ElementReader a(first);
  ElementReader b(second);
  for (auto left = a.next(); !left.empty(); left = a.next()) {
    const std::span<const double> right = b.next();
    for (size_t i = 0; i < left.size(); ++i) visit(left[i], right[i]);
  }
}

}  // namespace etlens
