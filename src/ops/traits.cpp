#include <etlens/ops/common_traits.h>

namespace etlens {
namespace {

// As a real, since a file may give sizes whose product overflows.
double real_count_of(const Dims& sizes) {
  double count = 1;
  for (const int64_t size : sizes) count *= static_cast<double>(size);
  return count;
}

}  // namespace

double Traits::count_flops(std::span<const Dims> operands, const Dims& result) const {
  return flops != nullptr && operands.size() >= 2 ? flops(operands, result) : real_count_of(result);
}

double traits::product_flops(std::span<const Dims> operands, const Dims& result) {
  const int64_t terms = operands[0].empty() ? 1 : operands[0].back();
  return 2 * real_count_of(result) * static_cast<double>(terms);
}

double traits::biased_product_flops(std::span<const Dims> operands, const Dims& result) {
  return product_flops(operands.subspan(1), result);
}

double traits::convolution_flops(std::span<const Dims> operands, const Dims& result) {
  const Dims& filter = operands[1];
  if (filter.empty() || result.size() < 2 || filter[0] == 0) return real_count_of(result);
  // A transposed one applies its filter at each place of its input instead of its result.
  const double places = real_count_of(filter[0] == result[1] ? result : operands[0]);
  return 2 * places * real_count_of(filter) / static_cast<double>(filter[0]);
}

double traits::attention_flops(std::span<const Dims> operands, const Dims& result) {
  const Dims& keys = operands[1];
  const int64_t tokens = keys.size() < 2 ? 1 : keys[keys.size() - 2];
  return 2 * (real_count_of(operands[0]) + real_count_of(result)) * static_cast<double>(tokens);
}

}  // namespace etlens
