#include <etlens/core/element_reader.h>

namespace etlens {

ElementReader::ElementReader(const Tensor& tensor)
    : tensor_(tensor),
      is_contiguous_(tensor.is_contiguous()),
      remaining_(tensor.numel()),
      index_(Dims::filled(tensor.rank(), 0)) {}

std::span<const double> ElementReader::next() {
  const auto count = static_cast<size_t>(std::min<int64_t>(remaining_, kBlock));
  remaining_ -= static_cast<int64_t>(count);
  if (is_contiguous_ && tensor_.dtype == DType::Float32 && count == kBlock) {
    // The usual case, in a form that the compiler vectorizes.
    std::array<float, kBlock> floats;
    std::memcpy(floats.data(), tensor_.data + offset_ * sizeof(float), sizeof floats);
    std::copy(floats.begin(), floats.end(), block_.begin());
    offset_ += kBlock;
    return block_;
  }
  const auto element_size = static_cast<int64_t>(size_of(tensor_.dtype));
  for (size_t i = 0; i < count; ++i) {
    block_[i] = load_as_double(tensor_.dtype, tensor_.data + offset_ * element_size);
    if (is_contiguous_) {
      ++offset_;
      continue;
    }
    for (size_t dim = index_.size(); dim-- > 0;) {
      const bool wraps = ++index_[dim] == tensor_.sizes[dim];
      offset_ += tensor_.strides[dim] * (wraps ? 1 - tensor_.sizes[dim] : 1);
      if (!wraps) break;
      index_[dim] = 0;
    }
  }
  return {block_.data(), count};
}

}  // namespace etlens
