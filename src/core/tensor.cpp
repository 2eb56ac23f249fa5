#include <etlens/core/error.h>
#include <etlens/core/limits.h>
#include <etlens/core/tensor.h>

namespace etlens {

Tensor Tensor::without_data(DType dtype, const Dims& sizes) {
  return {dtype, sizes, contiguous_strides(sizes)};
}

Tensor Tensor::zeros(DType dtype, const Dims& sizes) {
  Tensor tensor = without_data(dtype, sizes);
  const auto storage = allocate_zeroed(tensor.nbytes());
  tensor.data = storage.get();
  tensor.owner = storage;
  return tensor;
}

Tensor Tensor::view(DType dtype, const Dims& sizes, const Dims& strides, const Bytes& storage,
                    uint64_t byte_offset) {
  if (strides.size() != sizes.size() ||
      std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) {
    fail("the strides {} do not suit the shape {}", to_string(strides), to_string(sizes));
  }
  Tensor tensor{dtype, sizes, strides};
  if (tensor.numel() == 0) return tensor;
  const Bytes elements = storage.slice(byte_offset, tensor.span_bytes(), "a tensor");
  // A stride of zero lets one stored element stand for any number of them.
  const uint64_t most_repeated = std::min(kGibibyte, largest_block());
  require(tensor.nbytes() <= std::max<uint64_t>(elements.size(), most_repeated),
          "a tensor repeats {} to fill {}, above the limit of {}", byte_size(elements.size()),
          byte_size(tensor.nbytes()), byte_size(most_repeated));
  tensor.data = const_cast<std::byte*>(elements.data());
  tensor.owner = elements.owner();
  return tensor;
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  for (size_t dim = rank(); dim-- > 0;) {
    if (sizes[dim] != 1 && strides[dim] != expected) return numel() == 0;
    expected *= sizes[dim];
  }
  return true;
}

uint64_t Tensor::span_bytes() const {
  if (numel() == 0) return 0;
  uint64_t elements = 1;
  for (size_t dim = 0; dim < rank(); ++dim) {
    elements = checked_add(elements, checked_multiply(sizes[dim] - 1, strides[dim]));
  }
  return checked_multiply(elements, size_of(dtype));
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> elements;
  elements.reserve(numel());
  for_each_element([&](const std::byte* at) { elements.push_back(load_as_double(dtype, at)); });
  return elements;
}

Tensor Tensor::clone() const {
  Tensor copy = zeros(dtype, sizes);
  if (numel() == 0) return copy;
  if (is_contiguous()) {
    std::memcpy(copy.data, data, nbytes());
    return copy;
  }
  const size_t element_size = size_of(dtype);
  std::byte* next = copy.data;
  for_each_element([&](const std::byte* at) { next = std::copy_n(at, element_size, next); });
  return copy;
}

Tensor Tensor::reshaped(const Dims& new_sizes) const {
  if (new_sizes == sizes) return *this;
  Tensor result = is_contiguous() ? *this : clone();
  result.sizes = new_sizes;
  result.strides = contiguous_strides(new_sizes);
  return result;
}

Tensor as_reals(Tensor tensor) {
  if (!is_complex(tensor.dtype)) return tensor;
  tensor.dtype = real_dtype(tensor.dtype);
  for (int64_t& stride : tensor.strides) stride *= 2;
  tensor.sizes.push_back(2);
  tensor.strides.push_back(1);
  return tensor;
}

std::string type_string(DType dtype, const Dims& sizes) {
  return format("{}{}", short_name_of(dtype), to_string(sizes));
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || a.sizes != b.sizes || a.has_data() != b.has_data()) return false;
  if (a.numel() == 0 || !a.has_data()) return true;
  if (!a.is_contiguous()) return same_bits(a.clone(), b);
  if (!b.is_contiguous()) return same_bits(a, b.clone());
  return std::memcmp(a.data, b.data, a.nbytes()) == 0;
}

bool is_all_zeros(const Tensor& tensor) {
  return same_bits(tensor, Tensor::zeros(tensor.dtype, tensor.sizes));
}

}  // namespace etlens
