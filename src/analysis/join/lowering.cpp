#include <set>

#include <etlens/analysis/join/lowering.h>

namespace etlens {
namespace {

// The emitter swaps these for one another, and may make an operator work in place.
std::string_view canonical_op_name(std::string_view base) {
  if (base == "_to_dim_order_copy") return "_to_copy";
  if (base == "_clone_dim_order") return "clone";
  if (base == "_empty_dim_order") return "empty";
  if (base == "et_view" || base == "view_copy") return "view";
  if (base.ends_with('_') && !base.ends_with("__")) base.remove_suffix(1);
  return base;
}

bool is_tensor_op(const Node& node) {
  const std::string_view base = base_name_of_op(node.op);
  return (node.op.starts_with("aten.") || node.op.starts_with("dim_order_ops.")) &&
         !base.starts_with("sym_") && base != "_local_scalar_dense" && base != "view_copy";
}

}  // namespace

bool is_kernel_for(const OutlinedInstruction& instruction, const Node& node) {
  if (instruction.kind != InstructionKind::Kernel) return false;
  if (instruction.name.empty()) return !is_tensor_op(node);
  if (instruction.is_prim && is_tensor_op(node)) return false;
  if (!instruction.is_prim && node.op.starts_with("_operator.")) return false;
  return canonical_op_name(instruction.base_name()) == canonical_op_name(base_name_of_op(node.op));
}

bool may_emit_nothing(const Node& node) {
  static const std::set<std::string_view> kSilent = {"alias_copy",
                                                     "alloc",
                                                     "clone",
                                                     "_clone_dim_order",
                                                     "detach_copy",
                                                     "getitem",
                                                     "lift_fresh_copy",
                                                     "sym_constrain_range",
                                                     "sym_constrain_range_for_size",
                                                     "view",
                                                     "view_copy"};
  const std::string_view base = base_name_of_op(node.op);
  return kSilent.contains(base) || base.starts_with("_assert");
}

bool may_be_rewritten(const Node& node) {
  static const std::set<std::string_view> kComposite = {"adaptive_avg_pool2d",
                                                        "conv1d",
                                                        "conv2d",
                                                        "hardsigmoid",
                                                        "hardswish",
                                                        "instance_norm",
                                                        "layer_norm",
                                                        "linear",
                                                        "matmul",
                                                        "max_pool2d",
                                                        "pad",
                                                        "pixel_shuffle",
                                                        "pixel_unshuffle",
                                                        "prelu",
                                                        "rms_norm",
                                                        "scaled_dot_product_attention",
                                                        "silu"};
  return !is_tensor_op(node) || kComposite.contains(base_name_of_op(node.op));
}

bool is_batch_norm(const Node& node) { return node.op.find("batch_norm") != std::string::npos; }

bool is_quantizer_op(const Node& node) { return node.op.starts_with("quantized_decomposed."); }

}  // namespace etlens
