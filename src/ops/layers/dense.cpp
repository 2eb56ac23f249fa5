#include <cmath>

#include <etlens/ops/layers/dense.h>

namespace etlens::layers {
namespace {

// Splits `numbers` into runs whose elements are evenly strided in the tensor, and calls
// `visit(run, offset, stride)` for each.
template <class T, class Visit>
void for_each_run(const Tensor& tensor, int64_t first, std::span<T> numbers, Visit visit) {
  if (numbers.empty()) return;
  if (tensor.is_contiguous()) return visit(numbers, first, 1);
  while (!numbers.empty()) {
    int64_t offset = 0;
    int64_t rest = first;
    for (size_t dim = tensor.rank(); dim-- > 0; rest /= tensor.sizes[dim]) {
      offset += rest % tensor.sizes[dim] * tensor.strides[dim];
    }
    const int64_t width = tensor.sizes.back();
    const int64_t length = std::min<int64_t>(std::ssize(numbers), width - first % width);
    visit(numbers.first(length), offset, tensor.strides.back());
    numbers = numbers.subspan(length);
    first += length;
  }
}

// Calls `visit(Element*)` if the tensor has a dtype that is common enough for a loop of its own.
template <class Visit>
bool with_common_dtype(const Tensor& tensor, Visit visit) {
  switch (tensor.dtype) {
    case DType::Float32:
      visit(reinterpret_cast<float*>(tensor.data));
      return true;
    case DType::Int8:
      visit(reinterpret_cast<int8_t*>(tensor.data));
      return true;
    case DType::UInt8:
      visit(reinterpret_cast<uint8_t*>(tensor.data));
      return true;
    default:
      return false;
  }
}

// Calls `visit(number, offset)` for each of `numbers`, with the offset of its element.
template <class T, class Visit>
void for_each_element(const Tensor& tensor, int64_t first, std::span<T> numbers, Visit visit) {
  for_each_run(tensor, first, numbers, [&](std::span<T> run, int64_t offset, int64_t stride) {
    for (int64_t i = 0; i < std::ssize(run); ++i) visit(run[i], offset + i * stride);
  });
}

// So that no exponential overflows.
void subtract_greatest(std::span<double> numbers) {
  double greatest = -HUGE_VAL;
  for (const double number : numbers) greatest = std::max(greatest, number);
  for (double& number : numbers) number -= greatest;
}

}  // namespace

void read_dense(const Tensor& tensor, int64_t first, std::span<double> numbers) {
  const auto read_directly = [&](const auto* elements) {
    for_each_element(tensor, first, numbers,
                     [elements](double& x, int64_t at) { x = elements[at]; });
  };
  if (with_common_dtype(tensor, read_directly)) return;
  for_each_element(tensor, first, numbers,
                   [&](double& x, int64_t at) { x = load_real(tensor, at); });
}

void read_dense(const Tensor& tensor, int64_t first, std::span<int64_t> numbers) {
  for_each_element(tensor, first, numbers,
                   [&](int64_t& x, int64_t at) { x = load_integer(tensor, at); });
}

void write_dense(const Tensor& tensor, int64_t first, std::span<const double> numbers) {
  const auto write_directly = [&]<class Element>(Element* elements) {
    for_each_element(tensor, first, numbers, [elements](double x, int64_t at) {
      if constexpr (std::is_integral_v<Element>) {
        elements[at] = static_cast<Element>(truncate_to_integer(x));
      } else {
        elements[at] = static_cast<Element>(x);
      }
    });
  };
  if (with_common_dtype(tensor, write_directly)) return;
  for_each_element(tensor, first, numbers, [&](double x, int64_t at) { store(tensor, at, x); });
}

void write_dense(const Tensor& tensor, int64_t first, std::span<const int64_t> numbers) {
  for_each_element(tensor, first, numbers, [&](int64_t x, int64_t at) { store(tensor, at, x); });
}

void apply_softmax(std::span<double> numbers) {
  subtract_greatest(numbers);
  double sum = 0;
  for (double& number : numbers) {
    number = std::exp(number);
    sum += number;
  }
  for (double& number : numbers) number /= sum;
}

void apply_log_softmax(std::span<double> numbers) {
  subtract_greatest(numbers);
  double sum = 0;
  for (const double number : numbers) sum += std::exp(number);
  const double logarithm = std::log(sum);
  for (double& number : numbers) number -= logarithm;
}

}  // namespace etlens::layers
