#include <algorithm>

#include <etlens/ops/operator_table.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

// The tensors of a list, or the value itself.
std::vector<ValueId> flattened(const Method& method, ValueId id) {
  const auto* list = std::get_if<TensorList>(&method.values[id]);
  return list != nullptr && !list->is_optional ? list->items : std::vector<ValueId>{id};
}

}  // namespace

bool is_prim_op(const OperatorName& op) {
  return op.name.starts_with("executorch_prim::") ||
         (op.name.starts_with("aten::") && !op.overload.ends_with("out") &&
          traits_of(op.name).is(Family::Scalar));
}

bool is_stacking(const OperatorName& op) { return op.name == "executorch_prim::et_copy_index"; }

Operands operands_of(const Method& method, const KernelCall& call) {
  if (call.args.empty()) return {};
  const OperatorName& op = method.operators[call.op];
  if (is_stacking(op)) return {call.args, {call.args.front()}};

  Operands operands{{call.args.begin(), call.args.end() - 1}, flattened(method, call.args.back())};
  if (is_prim_op(op)) return operands;
  // The `out` arguments come last: one per result, or one list of them all.
  std::vector<ValueId>& inputs = operands.inputs;
  const std::vector<ValueId>& results = operands.results;
  if (inputs.size() > 1 && flattened(method, inputs.back()) == results) {
    inputs.pop_back();
  } else if (inputs.size() > results.size() &&
             std::equal(results.rbegin(), results.rend(), inputs.rbegin())) {
    inputs.resize(inputs.size() - results.size());
  }
  return operands;
}

std::vector<ValueId> logged_ids(const Method& method, const Instruction& instruction) {
  if (const auto* call = std::get_if<DelegateCall>(&instruction)) return call->args;
  const auto* call = std::get_if<KernelCall>(&instruction);
  if (call == nullptr || is_prim_op(method.operators[call->op])) return {};
  return operands_of(method, *call).results;
}

std::vector<ValueId> values_named_by(const Instruction& instruction) {
  if (const auto* move = std::get_if<MoveCall>(&instruction)) return {move->from, move->to};
  if (const auto* jump = std::get_if<JumpFalseCall>(&instruction)) return {jump->condition};
  if (const auto* free = std::get_if<FreeCall>(&instruction)) return {free->value};
  if (const auto* call = std::get_if<KernelCall>(&instruction)) return call->args;
  return std::get<DelegateCall>(instruction).args;
}

std::vector<ValueId> with_lists_opened(const Method& method, const std::vector<ValueId>& ids) {
  std::vector<ValueId> opened;
  for (const ValueId id : ids) {
    if (const auto* items = listed_ids(method.values[id])) {
      opened.insert(opened.end(), items->begin(), items->end());
    } else {
      opened.push_back(id);
    }
  }
  std::erase(opened, -1);
  return opened;
}

std::vector<bool> variables_of(const Method& method) {
  std::vector<bool> is_variable(method.values.size());
  for (const ValueId id : method.inputs) is_variable[id] = true;
  for (const Instruction& instruction : method.instructions) {
    if (const auto* call = std::get_if<KernelCall>(&instruction)) {
      for (const ValueId id : operands_of(method, *call).results) is_variable[id] = true;
    } else if (const auto* move = std::get_if<MoveCall>(&instruction)) {
      is_variable[move->to] = true;
    }
  }
  return is_variable;
}

std::vector<bool> unconditional_jumps(const Method& method) {
  const std::vector<bool> is_variable = variables_of(method);
  std::vector<bool> is_unconditional;
  for (const Instruction& instruction : method.instructions) {
    const auto* jump = std::get_if<JumpFalseCall>(&instruction);
    const auto* flag =
        jump != nullptr ? std::get_if<bool>(&method.values[jump->condition]) : nullptr;
    is_unconditional.push_back(flag != nullptr && !*flag && !is_variable[jump->condition]);
  }
  return is_unconditional;
}

// A jump forward, over a stretch that ends by jumping over what comes next.
std::vector<Conditional> conditionals_of(const Method& method) {
  const std::vector<bool> is_unconditional = unconditional_jumps(method);
  std::vector<Conditional> conditionals;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* test = std::get_if<JumpFalseCall>(&method.instructions[index]);
    if (test == nullptr || is_unconditional[index] || test->destination <= index + 1) continue;
    const int32_t middle = test->destination;
    if (!is_unconditional[middle - 1]) continue;
    const int32_t end = std::get<JumpFalseCall>(method.instructions[middle - 1]).destination;
    if (end >= middle) conditionals.push_back({index + 1, middle, end});
  }
  return conditionals;
}

}  // namespace etlens
