#include <etlens/delegates/xnnpack/compile/quantization_rules.h>
#include <etlens/delegates/xnnpack/compile/select_node.h>
#include <etlens/delegates/xnnpack/rewrites.h>

namespace etlens::xnnpack {
namespace {

bool has_kernel_for(const ir::Function& function, const ir::Op& op, Scheme scheme) {
  const std::optional<SelectedNode> node = select_node(function, op).node;
  if (!node) return false;
  const Layer& layer = node->layer;
  switch (scheme) {
    case Scheme::Int8:
      return layer.kind != Kind::TransposedConvolution || layer.numbers[kGroups] == 1;
    case Scheme::Int8Dynamic:
      return has_dynamic_form(layer.kind);
    case Scheme::Int4:
      return layer.kind == Kind::FullyConnected;
    default:
      return true;
  }
}

bool has_dynamic_range_for_each_row(const ir::Function& function, const ir::Op& op) {
  const Layer layer = select_node(function, op).node.value().layer;
  return layer.kind == Kind::FullyConnected || becomes_fully_connected(layer);
}

std::optional<IntegerForm> integer_form_of_call(const ir::Function& function, const ir::Op& op) {
  const std::optional<SelectedNode> node = select_node(function, op).node;
  if (!node || !function.is_float32(node->result)) return std::nullopt;
  const std::optional<IntegerForm::Kind> kind = integer_form_of(node->layer.kind);
  if (!kind) return std::nullopt;
  // Only a node in floats takes over the padding before it.
  return IntegerForm{*kind, node->filter ? std::vector{op.operand(0)} : node->inputs, node->result};
}

}  // namespace

std::optional<IntegerForm::Kind> integer_form_of(Kind kind) {
  using enum Kind;
  if (facts_of(kind).has_filter()) return IntegerForm::Kind::OwnRange;
  if (concatenated_count(kind) > 0) return IntegerForm::Kind::SameRange;
  switch (kind) {
    case Add:
    case Subtract:
    case Multiply:
    case GlobalAveragePooling:
      return IntegerForm::Kind::OwnRange;
    case Sigmoid:
    case Tanh:
    case Gelu:
    case ApproximateGelu:
    case Hardswish:
      return IntegerForm::Kind::Activation;
    case Clamp:
    case MaxPooling:
    case Pad:
    case ResizeBilinear:
      return IntegerForm::Kind::SameRange;
    case Reshape:
    case Transpose:
    case Slice:
      return IntegerForm::Kind::View;
    default:
      return std::nullopt;
  }
}

QuantizationRules quantization_rules(size_t passes_before) {
  return {passes_before, has_kernel_for, has_dynamic_range_for_each_row, integer_form_of_call};
}

}  // namespace etlens::xnnpack
