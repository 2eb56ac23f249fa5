#include <cmath>

#include <etlens/ops/families.h>
#include <etlens/ops/layers/dense.h>
#include <etlens/ops/layers/shapes.h>
#include <etlens/ops/layers/softmax.h>
#include <etlens/ops/views.h>

namespace etlens::layers {
namespace {

// So that no exponential overflows.
void subtract_greatest(std::span<double> numbers) {
  double greatest = -HUGE_VAL;
  for (const double number : numbers) greatest = std::max(greatest, number);
  for (double& number : numbers) number -= greatest;
}

void apply_log_softmax(std::span<double> numbers) {
  subtract_greatest(numbers);
  double sum = 0;
  for (const double number : numbers) sum += std::exp(number);
  const double logarithm = std::log(sum);
  for (double& number : numbers) number -= logarithm;
}

void softmax_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  wrap_dim(call.integer(1), self.rank());
  call.shape_result(0, call.flag(2) ? DType::Float32 : self.dtype, self.sizes);
}

template <void (*kApply)(std::span<double>)>
void softmax_kernel(const Call& call) {
  const Tensor& self = call.tensor(0);
  const int64_t count = self.numel();
  if (count == 0) return;
  const size_t dim = wrap_dim(call.integer(1), self.rank());
  const size_t last = wrap_dim(-1, self.rank());
  const Tensor input = transposed(self, dim, last);
  const Tensor result = transposed(call.result(), dim, last);
  const std::span<double> line = call.workspace().scratch<double>(count_from(input.sizes, last));
  for (int64_t first = 0; first < count; first += std::ssize(line)) {
    read_dense(input, first, line);
    kApply(line);
    write_dense(result, first, line);
  }
}

}  // namespace

void apply_softmax(std::span<double> numbers) {
  subtract_greatest(numbers);
  double sum = 0;
  for (double& number : numbers) {
    number = std::exp(number);
    sum += number;
  }
  for (double& number : numbers) number /= sum;
}

void add_softmax(OperatorTable& table) {
  using namespace traits;
  constexpr std::string_view kSignature = "Tensor self, int dim, bool half_to_float -> Tensor";
  table.group(kSoftmax).add(
      {"aten::_softmax.out", "default", kSignature, softmax_shape, softmax_kernel<apply_softmax>});
  table.group(kOther).add({"aten::_log_softmax.out", "default", kSignature, softmax_shape,
                           softmax_kernel<apply_log_softmax>});
}

}  // namespace etlens::layers
