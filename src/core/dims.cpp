#include <etlens/core/dims.h>
#include <etlens/core/error.h>

namespace etlens {

void Dims::fail_on_rank() { fail("a tensor has more than {} dimensions", kMaxRank); }

std::string to_string(const Dims& dims) { return format("[{}]", join(dims)); }

int64_t element_count(const Dims& sizes) {
  // Leaves room to multiply by an element's size. Zeros do not excuse the other sizes, from which
  // strides are still computed.
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : sizes) {
    is_empty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) ||
        count > kLimit) {
      fail("{} is not a possible shape", to_string(sizes));
    }
  }
  return is_empty ? 0 : count;
}

Dims index_at(int64_t position, const Dims& sizes) {
  Dims index = sizes;
  for (size_t dim = sizes.size(); dim-- > 0; position /= sizes[dim]) {
    index[dim] = position % sizes[dim];
  }
  return index;
}

Dims identity_order(size_t rank) {
  Dims order;
  while (order.size() < rank) order.push_back(std::ssize(order));
  return order;
}

bool is_dim_order(const Dims& order, size_t rank) {
  const Dims identity = identity_order(rank);
  return std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end());
}

Dims dense_strides(const Dims& sizes, const Dims& order) {
  if (!is_dim_order(order, sizes.size())) {
    fail("{} is not an order of {}", to_string(order), counted(sizes.size(), "dimension"));
  }
  element_count(sizes);
  Dims strides = sizes;
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(sizes[order[i]], 1);
  }
  return strides;
}

Dims contiguous_strides(const Dims& sizes) {
  element_count(sizes);
  Dims strides = sizes;
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[i] = stride;
    stride *= std::max<int64_t>(sizes[i], 1);
  }
  return strides;
}

}  // namespace etlens
