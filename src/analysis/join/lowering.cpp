#include <etlens/analysis/join/lowering.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

// Upstream may turn a view into a prim op, so that is none.
bool is_tensor_op(const Node& node) {
  const OpName name(node.op);
  return (name.space == "aten" || name.space == "dim_order_ops") && name.base != "view_copy" &&
         !traits_of(node.op).is(Family::Scalar);
}

}  // namespace

bool is_kernel_for(const OutlinedInstruction& instruction, const Node& node) {
  if (instruction.kind != InstructionKind::Kernel) return false;
  if (instruction.name.empty()) return !is_tensor_op(node);
  if (instruction.is_prim && is_tensor_op(node)) return false;
  if (!instruction.is_prim && node.op.starts_with("_operator.")) return false;
  return OpName(instruction.name).stem() == OpName(node.op).stem();
}

bool may_emit_nothing(const Node& node) {
  return traits_of(node.op).is(Family::Copy, Family::Annotation) ||
         OpName(node.op).stem() == "view";
}

bool may_be_rewritten(const Node& node) {
  return !is_tensor_op(node) || traits_of(node.op).is_kept_for_delegates;
}

bool is_batch_norm(const Node& node) { return traits_of(node.op).is(Family::BatchNorm); }

bool is_quantizer_op(const Node& node) { return node.op.starts_with("quantized_decomposed."); }

}  // namespace etlens
