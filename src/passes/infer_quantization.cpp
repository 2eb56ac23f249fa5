#include <etlens/ops/elements.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// Null unless the call has known parameters, for the whole tensor or for each channel.
std::shared_ptr<const Quantization> stated_quantization(const Function& function, const Op& op) {
  const auto is_known = [&](const Argument& argument) { return function.is_known(argument); };
  const bool is_composite = op.op->kernel == nullptr;
  if (is_composite || !std::all_of(op.arguments.begin() + 1, op.arguments.end(), is_known)) {
    return nullptr;
  }
  Quantization stated;
  const Signature signature(op.op->signature);
  for (size_t i = 1; i < op.arguments.size(); ++i) {
    const std::string_view name = signature.parameters[i].name;
    const std::optional<Tensor> given =
        as_tensor(to_value(op.arguments[i], [&](Id id) { return function.stand_in(id); }));
    if (!given) continue;
    if (name.starts_with("scale")) stated.scales = *given;
    if (name.starts_with("zero_point")) stated.zero_points = *given;
    if (name == "quant_min") stated.min = load_integer(*given, 0);
    if (name == "quant_max") stated.max = load_integer(*given, 0);
    if (name != "axis") continue;
    stated.block = Dims::filled(function.type(op.result()).rank(), 0);
    stated.block[wrap_dim(load_integer(*given, 0), stated.block.size())] = 1;
  }
  if (stated.block.empty() && stated.scales.numel() != 1) return nullptr;
  return std::make_shared<const Quantization>(std::move(stated));
}

}  // namespace

void infer_quantization(Function& function) {
  walk(function.body(), [&](const Op& op) {
    if (op.op == nullptr || op.results.size() != 1 || op.arguments.empty() ||
        function.tensor_type(op.arguments[0]) == nullptr) {
      return;
    }
    Type& source = function[op.operand(0)].type;
    Type& result = function[op.result()].type;
    const Traits& traits = op.op->traits;
    if (traits.is(Family::Quantize)) {
      if (!is_floating(result.dtype)) result.quantization = stated_quantization(function, op);
    } else if (traits.is(Family::Dequantize) && function.is_known(op.arguments[0])) {
      if (!source.quantization && !is_floating(source.dtype))
        source.quantization = stated_quantization(function, op);
    } else if (traits.is(Family::Copy, Family::Reshape, Family::Transpose, Family::Permute,
                         Family::Expand, Family::Slice)) {
      const bool is_per_tensor = source.quantization && source.quantization->block.empty();
      if (is_per_tensor && result.dtype == source.dtype) result.quantization = source.quantization;
    }
  });
}

}  // namespace etlens::ir
