#include <cmath>

#include <etlens/delegates/xnnpack/compile/quantized.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

// The argument for the first parameter whose name starts so, or None. The operators of this family
// differ in the order of their parameters, but hardly in the names.
ir::Argument argument_called(const ir::Op& op, std::string_view start) {
  const Signature signature(op.op->signature);
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (signature.parameters[i].name.starts_with(start)) return op.arguments[i];
  }
  return {};
}

bool has_family(const ir::Op* op, Family family) {
  return op != nullptr && op->op->traits.is(family);
}

// The numbers of a literal or a constant. Empty for any other argument.
std::vector<double> numbers_of(const ir::Function& function, const ir::Argument& argument) {
  if (const Tensor* tensor = function.constant(argument)) return tensor->to_doubles();
  const std::optional<double> number = function.known_number(argument);
  return number ? std::vector{*number} : std::vector<double>();
}

// How many elements share a scale along each dimension.
std::optional<Dims> block_of(const ir::Function& function, const ir::Op& dequantize) {
  Dims block = function.type(dequantize.result()).bounds;
  if (dequantize.is(kDequantize)) return block;
  if (const auto axis = function.known_number(argument_called(dequantize, "axis"))) {
    block[wrap_dim(static_cast<int64_t>(*axis), block.size())] = 1;
    return block;
  }
  const std::vector<double> scales = numbers_of(function, argument_called(dequantize, "scale"));
  if (!argument_called(dequantize, "group_size").is_none() && block.size() == 2 &&
      !scales.empty()) {
    return Dims{1, element_count(block) / std::ssize(scales)};
  }
  return argument_called(dequantize, "block_size").integers();
}

// Eight at a time, since each pass asks this of every weight: the top five bits of each are equal.
bool all_fit_4_bits(const Tensor& integers) {
  const Tensor dense = integers.is_contiguous() ? integers : integers.clone();
  const size_t count = dense.nbytes();
  uint64_t changes = 0;
  for (size_t i = 0; i < count; i += sizeof(uint64_t)) {
    uint64_t word = 0;
    count - i >= sizeof word ? std::memcpy(&word, dense.data + i, sizeof word)
                             : std::memcpy(&word, dense.data + i, count - i);
    changes |= word ^ (word << 1);
  }
  return (changes & 0xF0F0F0F0F0F0F0F0) == 0;
}

}  // namespace

std::optional<PerTensor> per_tensor_of(const ir::Type& type) {
  const ir::Quantization* how = type.quantization.get();
  if (how == nullptr || !how->block.empty() ||
      (type.dtype != DType::Int8 && type.dtype != DType::UInt8)) {
    return std::nullopt;
  }
  const double zero_point = how->zero_points ? how->zero_points->to_doubles().at(0) : 0;
  const double least = type.dtype == DType::Int8 ? INT8_MIN : 0;
  const auto scale = static_cast<float>(how->scales.to_doubles().at(0));
  if (!(scale > 0) || !std::isnormal(scale) || !std::isnormal(1 / scale) || zero_point < least ||
      zero_point > least + UINT8_MAX) {
    return std::nullopt;
  }
  return PerTensor{scale, static_cast<int32_t>(zero_point)};
}

bool is_plain_conversion(const ir::Function& function, const ir::Op& op) {
  const bool quantizes = op.is(kQuantize);
  const ir::Id integers = quantizes ? op.result() : op.operand(0);
  const auto number = [&](size_t index) {
    return function.known_number(op.arguments[index]).value_or(NAN);
  };
  const std::optional<PerTensor> stated = per_tensor_of(function.type(integers));
  return function.is_float32(quantizes ? op.operand(0) : op.result()) && stated &&
         stated->scale == static_cast<float>(number(1)) && stated->zero_point == number(2) &&
         (!quantizes || number(4) - number(3) == UINT8_MAX);
}

std::optional<QuantizedWeight> quantized_weight(const ir::Function& function, ir::Id weight,
                                                size_t channel_dim) {
  ir::Op* op = function.producer(weight);
  if (has_family(op, Family::Cast) && is_floating(function.type(op->operand(0)).dtype)) {
    auto inner = quantized_weight(function, op->operand(0), channel_dim);
    if (inner) inner->calls.push_back(op);
    return inner;
  }
  if (has_family(op, Family::Permute) && op->arguments[1].integers() == Dims{1, 0}) {
    auto inner = quantized_weight(function, op->operand(0), 1 - channel_dim);
    if (!inner) return std::nullopt;
    inner->integers = transposed(inner->integers, 0, 1);
    inner->calls.push_back(op);
    return inner;
  }
  const Tensor* integers =
      has_family(op, Family::Dequantize) ? function.constant(op->arguments[0]) : nullptr;
  if (integers == nullptr || integers->dtype != DType::Int8) return std::nullopt;
  const ir::Argument zero_points = argument_called(*op, "zero_point");
  const std::optional<Dims> block = block_of(function, *op);
  if (!block || block->size() != integers->rank() || !function.is_known(zero_points) ||
      std::ranges::any_of(numbers_of(function, zero_points), [](double x) { return x != 0; })) {
    return std::nullopt;
  }

  QuantizedWeight found{*integers, numbers_of(function, argument_called(*op, "scale"))};
  const int64_t channels = integers->sizes[channel_dim];
  if (found.scales.size() == 1) {
    found.scales.assign(channels, double{found.scales[0]});
  } else if ((*block)[channel_dim] != 1) {
    return std::nullopt;
  }
  found.group_count = std::ssize(found.scales) / channels;
  const bool has_row_groups = integers->rank() == 2 && channel_dim == 0;
  const auto is_usable = [](double scale) { return scale >= 0x1p-120 && scale <= 0x1p120; };
  if ((found.group_count != 1 && !has_row_groups) || found.scales.empty() ||
      !std::ranges::all_of(found.scales, is_usable)) {
    return std::nullopt;
  }
  const auto most = function.known_number(argument_called(*op, "quant_max"));
  found.fits_4_bits = most && *most <= 7 && all_fit_4_bits(*integers);
  found.calls = {op};
  return found;
}

std::optional<DynamicQuantization> dynamic_quantization(const ir::Function& function, ir::Id id) {
  ir::Op* dequantize = function.producer(id);
  if (!has_family(dequantize, Family::Dequantize)) return std::nullopt;
  ir::Op* quantize = function.producer(dequantize->arguments[0]);
  if (!has_family(quantize, Family::Quantize) ||
      function.type(quantize->result()).dtype != DType::Int8 ||
      function.type(quantize->operand(0)).dtype != function.type(id).dtype) {
    return std::nullopt;
  }
  DynamicQuantization found{quantize->operand(0)};
  // Gives the call that chose a parameter, and notes each call on the way after those that it uses.
  const auto trace = [&](const auto& self, const ir::Argument& parameter) -> ir::Op* {
    ir::Op* op = function.producer(parameter);
    const bool passes = has_family(op, Family::Cast) || has_family(op, Family::Reshape);
    ir::Op* chooser = passes ? self(self, op->arguments[0]) : op;
    if (std::ranges::count(found.calls, op) == 0) found.calls.push_back(op);
    return chooser;
  };
  const ir::Op* chooser = trace(trace, argument_called(*quantize, "scale"));
  if (!has_family(chooser, Family::ChooseScale) || chooser->arguments[0] != found.source) {
    return std::nullopt;
  }
  const auto is_or_defaults_to = [&](const ir::Op& op, std::string_view name, double number) {
    const ir::Argument given = argument_called(op, name);
    return given.is_none() || function.known_number(given) == number;
  };
  for (const ir::Op* op : {quantize, dequantize}) {
    for (const std::string_view name : {"scale", "zero_point"}) {
      if (trace(trace, argument_called(*op, name)) != chooser) return std::nullopt;
    }
  }
  const ir::Argument mapping = argument_called(*chooser, "mapping_type");
  const ir::Type& source = function.type(found.source);
  if (source.rank() == 0) return std::nullopt;
  const int64_t range_count = element_count(function.type(chooser->result()).bounds);
  const bool is_by_token = range_count * source.bounds.back() == element_count(source.bounds);
  if ((!mapping.is_none() && *mapping.get_if<std::string>() != "ASYMMETRIC") ||
      !is_or_defaults_to(*chooser, "quant_min", INT8_MIN) ||
      !is_or_defaults_to(*chooser, "quant_max", INT8_MAX) || (range_count != 1 && !is_by_token)) {
    return std::nullopt;
  }
  found.calls.insert(found.calls.end(), {quantize, dequantize});
  return found;
}

}  // namespace etlens::xnnpack
