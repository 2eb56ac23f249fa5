#include <algorithm>
#include <cmath>

#include <etlens/analysis/join/quantization.h>
#include <etlens/core/text.h>
#include <etlens/evaluator/node_traits.h>

namespace etlens {
namespace {

using Granularity = Quantization::Granularity;

// torchao's operators give the sizes of the block that has one scale.
void read_block_size(const Argument::List& block, const TensorType& type, Quantization& found) {
  const auto is_one = [](const Argument& size) {
    return size.get_if<int64_t>() != nullptr && *size.get_if<int64_t>() == 1;
  };
  const int64_t* last = block.back().get_if<int64_t>();
  if (last != nullptr && *last != type.sizes.back().value) {
    found.granularity = Granularity::Group;
    found.group_size = *last;
  } else if (std::ranges::any_of(block, is_one)) {
    found.granularity = Granularity::Channel;
  }
}

}  // namespace

std::optional<std::pair<double, double>> Quantization::range() const {
  if (!scale || !zero_point) return std::nullopt;
  return std::pair((least_level - *zero_point) * *scale, (most_level - *zero_point) * *scale);
}

Quantization quantization_of(const PlacedNode& conversion) {
  const Node& node = *conversion.node;
  const std::vector<std::string_view> names =
      traits_of(node.op).is(Family::Quantize) ? value_names(node.outputs) : operand_names(node);
  const TensorType* type = names.empty() ? nullptr : conversion.graph->type_of(names[0]);
  const DType dtype = type != nullptr ? type->dtype : DType::Int8;
  const bool is_unsigned = name_of(dtype).starts_with('u');
  const double levels = std::exp2(8.0 * static_cast<double>(size_of(dtype)));
  const double lowest = is_unsigned ? 0 : -levels / 2;
  Quantization found{
      .granularity = Granularity::Tensor,
      .scale = number_argument(node, "scale"),
      .zero_point = number_argument(node, "zero_point"),
      .least_level = number_argument(node, "quant_min").value_or(lowest),
      .most_level = number_argument(node, "quant_max").value_or(lowest + levels - 1)};
  const double bits = std::ceil(std::log2(found.most_level - found.least_level + 1));
  found.type = is_floating(dtype) ? std::string(name_of(dtype))
                                  : format("{}int{}", found.least_level < 0 ? "" : "u", bits);

  const Argument* block = node.find_input("block_size");
  const auto* sizes = block != nullptr ? block->get_if<Argument::List>() : nullptr;
  const std::string_view name = OpName(node.op).base;
  if (sizes != nullptr && !sizes->empty() && type != nullptr && !type->sizes.empty()) {
    read_block_size(*sizes, *type, found);
  } else if (name.ends_with("_group")) {
    constexpr double kDefaultGroupSize = 128;
    found.granularity = Granularity::Group;
    found.group_size = static_cast<int64_t>(
        std::clamp(number_argument(node, "group_size").value_or(kDefaultGroupSize), 0.0, 1e9));
  } else if (name.ends_with("_channel")) {
    found.granularity = Granularity::Channel;
  } else if (name.ends_with("_token")) {
    found.granularity = Granularity::Token;
  }
  return found;
}

std::string to_string(const Quantization& quantization) {
  const std::string& type = quantization.type;
  if (quantization.granularity == Granularity::None) return type;
  if (quantization.scale) {
    return format("{}, scale {:.4g}, zero point {}", type, *quantization.scale,
                  quantization.zero_point.value_or(0));
  }
  if (quantization.group_size > 0) return format("{}, groups of {}", type, quantization.group_size);
  constexpr std::array<std::string_view, 5> kUnits = {"", "tensor", "channel", "group", "token"};
  return format("{}, {}per {}", type, quantization.is_dynamic ? "dynamic " : "",
                kUnits[static_cast<size_t>(quantization.granularity)]);
}

}  // namespace etlens
