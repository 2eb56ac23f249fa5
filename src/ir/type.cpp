#include <algorithm>

#include <etlens/core/text.h>
#include <etlens/ir/type.h>

namespace etlens::ir {

bool operator==(const Quantization& a, const Quantization& b) {
  const bool same_zero_points = a.zero_points && b.zero_points
                                    ? same_bits(*a.zero_points, *b.zero_points)
                                    : !a.zero_points && !b.zero_points;
  return a.block == b.block && a.min == b.min && a.max == b.max && same_zero_points &&
         same_bits(a.scales, b.scales);
}

bool Type::is_static() const { return is_tensor() && dynamic_size_count() == 0; }

size_t Type::dynamic_size_count() const {
  return std::ranges::count_if(sizes, [](const auto& size) { return !size.constant(); });
}

void Type::set_sizes(Shape new_sizes) {
  sizes = std::move(new_sizes);
  for (size_t dim = 0; dim < rank(); ++dim)
    bounds[dim] = sizes[dim].constant().value_or(bounds[dim]);
}

std::optional<int64_t> Type::largest_integer() const {
  const double most = number && dtype == DType::Int64 ? number->range().most : 0;
  return most < 0x1p53 ? std::optional(truncate_to_integer(most)) : std::nullopt;
}

Tensor Type::layout() const {
  if (dim_order.empty()) return Tensor::without_data(dtype, bounds);
  return {dtype, bounds, dense_strides(bounds, dim_order)};
}

std::string to_string(const Type& type) {
  std::string text(short_name_of(type.dtype));
  if (!type.is_tensor()) return text;
  text += format("[{}]", join(type.sizes, ", ", std::mem_fn(&SizeExpression::text)));
  if (!type.dim_order.empty()) text += " order " + etlens::to_string(type.dim_order);
  if (const Quantization* quantization = type.quantization.get()) {
    text += quantization->block.empty()
                ? format(" scale {}", quantization->scales.to_doubles().front())
                : " scales by " + etlens::to_string(quantization->block);
  }
  return text;
}

}  // namespace etlens::ir
