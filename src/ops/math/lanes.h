// A tensor as reductions and scans see it: a lane of elements for each index of the other dims.
#pragma once

#include <bitset>
#include <numeric>

#include <etlens/ops/math/numbers.h>
#include <etlens/ops/views.h>

namespace etlens {

class Lanes {
 public:
  /// Along each of `dims`, which may count from the end but may not repeat.
  Lanes(const Tensor& tensor, const Dims& dims, bool keepdim)
      : lane_{tensor.dtype, {}, {}, tensor.data} {
    std::bitset<Dims::kMaxRank> is_along;
    for (const int64_t given : dims) {
      const size_t dim = wrap_dim(given, tensor.rank());
      require(!is_along[dim], "dimension {} is listed twice", dim);
      is_along[dim] = true;
    }
    for (size_t dim = 0; dim < tensor.rank(); ++dim) {
      if (is_along[dim]) {
        lane_.sizes.push_back(tensor.sizes[dim]);
        lane_.strides.push_back(tensor.strides[dim]);
      }
      if (!is_along[dim] || keepdim) {
        sizes_.push_back(is_along[dim] ? 1 : tensor.sizes[dim]);
        strides_.push_back(tensor.strides[dim]);
      }
    }
  }

  /// The shape of a result that has one element for each lane.
  const Dims& sizes() const { return sizes_; }
  int64_t length() const { return lane_.numel(); }

  /// Calls `visit(const Tensor& lane, const Dims& index)`, with an index into `sizes()`.
  template <class Visit>
  void for_each(Visit visit) const {
    Tensor lane = lane_;
    const auto step = length() > 0 ? static_cast<int64_t>(size_of(lane.dtype)) : 0;
    for_each_index(sizes_, [&](const Dims& index) {
      lane.data = lane_.data + step * std::inner_product(index.begin(), index.end(),
                                                         strides_.begin(), int64_t{0});
      visit(static_cast<const Tensor&>(lane), index);
    });
  }

 private:
  Tensor lane_;  // The first.
  Dims sizes_;
  Dims strides_;
};

/// The dtype of a sum or product of argument 0. Unless argument `index` names one, integers widen.
inline DType total_dtype(const Call& call, size_t index) {
  if (!call.is_none(index)) return call.dtype(index);
  return is_inexact(call.tensor(0).dtype) ? call.tensor(0).dtype : DType::Int64;
}

/// Calls `visit(T)` for each element in row-major order, converted to `dtype`.
template <class T, class Visit>
void for_each_number(const Tensor& lane, DType dtype, Visit visit) {
  for_each_offset<1>({&lane}, [&](const auto& at) { visit(load_as<T>(dtype, lane, at[0])); });
}

/// For an operator whose result has a lane along `dim` for each of its argument's: stores element
/// `position` of the lane at `index`, which has a 0 for `dim`.
template <class T>
void store_in_lane(const Tensor& out, const Dims& index, size_t dim, int64_t position, T value) {
  store(out, offset_of(out, index) + (out.rank() > 0 ? position * out.strides[dim] : 0), value);
}

}  // namespace etlens
