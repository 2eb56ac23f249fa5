#include <etlens/analysis/annotate/work.h>

namespace etlens {
namespace {

double product_of_sizes(const Dims& sizes) {
  double count = 1;
  for (const int64_t size : sizes) count *= static_cast<double>(size);
  return count;
}

}  // namespace

bool is_product(std::string_view base_name) {
  return base_name == "convolution" || base_name == "linear" || base_name == "matmul" ||
         base_name == "mm" || base_name == "bmm" || base_name == "addmm";
}

double flops_of(std::string_view base_name, std::span<const Dims> operands, const Dims& result) {
  const double elements = product_of_sizes(result);
  if (base_name == "addmm" && !operands.empty()) operands = operands.subspan(1);
  if (!is_product(base_name) || operands.size() < 2 || operands[0].empty()) return elements;
  if (base_name != "convolution") return 2 * elements * static_cast<double>(operands[0].back());
  // A transposed one applies its filter at each place of its input instead of its result.
  const Dims& filter = operands[1];
  if (filter.empty() || result.size() < 2 || filter[0] == 0) return elements;
  const double places = filter[0] == result[1] ? elements : product_of_sizes(operands[0]);
  return 2 * places * product_of_sizes(filter) / static_cast<double>(filter[0]);
}

}  // namespace etlens
