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

void require_indices(const Tensor& tensor) {
  if (tensor.dtype != DType::Int64 && tensor.dtype != DType::Int32) {
    fail("indices should be int64 or int32, but are {}", name_of(tensor.dtype));
  }
}

void require_mask(const Tensor& tensor) {
  if (!is_mask(tensor)) fail("a mask should be bool, but is {}", name_of(tensor.dtype));
}

bool is_mask(const Tensor& tensor) {
  return tensor.dtype == DType::Bool || tensor.dtype == DType::UInt8;
}

int64_t count_nonzero(const Tensor& tensor) {
  if (!tensor.has_data()) return tensor.numel();
  int64_t count = 0;
  for_each_offset<1>({&tensor},
                     [&](const auto& at) { count += load_real(tensor, at[0]) != 0 ? 1 : 0; });
  return count;
}

void fail_on_index(int64_t index, int64_t position, size_t dim, int64_t size) {
  fail("index {} at position {} is out of range for dimension {}, of size {}", index, position, dim,
       size);
}

void accumulate_element(const Tensor& to, int64_t to_offset, const Tensor& from,
                        int64_t from_offset) {
  if (is_floating(to.dtype)) {
    return store(to, to_offset, load_real(to, to_offset) + load_real(from, from_offset));
  }
  const uint64_t sum = static_cast<uint64_t>(load_integer(to, to_offset)) +
                       static_cast<uint64_t>(load_integer(from, from_offset));
  store(to, to_offset, static_cast<int64_t>(sum));
}

}  // namespace etlens::movement
