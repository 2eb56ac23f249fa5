#include <etlens/analysis/compare/values/real_numbers.h>
#include <etlens/core/element_reader.h>

namespace etlens::comparing {

std::optional<QuantizedUnits> QuantizedUnits::of(const Step& step) {
  const Tensor* levels = step.results[0].tensor();
  if (!step.traits.is(Family::Quantize) || levels == nullptr || levels->numel() == 0) return {};
  const auto numbers = [&](std::string_view name, size_t operand) -> std::vector<double> {
    if (const std::optional<double> number = number_argument(step.node(), name)) return {*number};
    const Tensor* tensor =
        operand < step.operands.size() ? step.operands[operand]->tensor() : nullptr;
    return tensor != nullptr && tensor->has_data() ? tensor->to_doubles() : std::vector<double>();
  };
  QuantizedUnits units;
  units.scales_ = numbers("scale", 1);
  units.zero_points_ = numbers("zero_point", 2);
  const int64_t count = std::ssize(units.scales_);
  if (count == 0 || count > levels->numel() || std::ssize(units.zero_points_) != count) return {};
  units.run_ = levels->numel() / count;
  if (const std::optional<double> axis = number_argument(step.node(), "axis")) {
    const auto rank = static_cast<double>(levels->rank());
    units.run_ = 1;
    for (size_t dim = 0; dim < levels->rank(); ++dim) {
      if (static_cast<double>(dim) > (*axis < 0 ? *axis + rank : *axis))
        units.run_ *= levels->sizes[dim];
    }
  }
  return units;
}

Tensor QuantizedUnits::real_numbers(const Tensor& levels) const {
  Tensor reals = Tensor::zeros(DType::Float32, levels.sizes);
  for_each_element(levels, [&](double level, int64_t position) {
    const size_t unit = position / run_ % std::ssize(scales_);
    reinterpret_cast<float*>(reals.data)[position] =
        static_cast<float>((level - zero_points_[unit]) * scales_[unit]);
  });
  return reals;
}

}  // namespace etlens::comparing
