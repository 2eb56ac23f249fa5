#include <etlens/ops/data/movement.h>

namespace etlens::movement {

void shape_like_self(const Call& call) {
  call.shape_result(0, call.tensor(0).dtype, call.tensor(0).sizes);
}

void shape_from_size(const Call& call) { call.shape_result(0, DType::Float32, call.integers(0)); }

std::bitset<Dims::kMaxRank> distinct_dims(const Dims& dims, size_t rank) {
  std::bitset<Dims::kMaxRank> chosen;
  for (const int64_t given : dims) {
    const size_t dim = wrap_dim(given, rank);
    if (chosen[dim]) fail("{} names dimension {} twice", to_string(dims), dim);
    chosen.set(dim);
  }
  return chosen;
}

Tensor at_least_1d(const Tensor& tensor) {
  return tensor.rank() == 0 ? unsqueezed(tensor, 0) : tensor;
}

int64_t offset_at(const Tensor& tensor, int64_t position) {
  if (position < 0 || position >= tensor.numel()) {
    fail("there is no position {} in {}", position, type_string(tensor));
  }
  int64_t offset = 0;
  for (size_t dim = tensor.rank(); dim-- > 0;) {
    offset += position % tensor.sizes[dim] * tensor.strides[dim];
    position /= tensor.sizes[dim];
  }
  return offset;
}

}  // namespace etlens::movement
