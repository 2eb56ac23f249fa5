#include <bitset>

#include <etlens/ops/math/lanes.h>
#include <etlens/ops/views.h>

namespace etlens {

Lanes::Lanes(const Tensor& tensor, const Dims& dims, bool keepdim)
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

}  // namespace etlens
