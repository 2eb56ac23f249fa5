#include <etlens/core/overloaded.h>
#include <etlens/program/binding.h>
#include <etlens/runtime/evaluate_instruction.h>

namespace etlens {

Operand operand_of(const Method& method, ValueId id, const std::function<Value(ValueId)>& lookup) {
  return match(
      method.values[id],
      [&](const IntList& list) -> Operand {
        std::vector<int64_t> integers;
        for (const ValueId item : list.items) {
          const Value value = lookup(item);
          require(std::holds_alternative<int64_t>(value), "value {} should be an integer", item);
          integers.push_back(std::get<int64_t>(value));
        }
        return integers;
      },
      [&](const TensorList& list) -> Operand {
        std::vector<std::optional<Tensor>> tensors;
        for (const ValueId item : list.items) {
          tensors.push_back(item >= 0 ? as_tensor(lookup(item)) : std::nullopt);
        }
        return tensors;
      },
      [](const std::vector<double>& numbers) -> Operand { return numbers; },
      [&](const auto&) {
        return std::visit([](const auto& value) { return Operand(value); }, lookup(id));
      });
}

std::vector<Value> evaluate_instruction(const Method& method, size_t index,
                                        const std::map<ValueId, Value>& given,
                                        const NamedData& named_data, Kernels kernels,
                                        const OperatorTable& table) {
  const auto* call = index < method.instructions.size()
                         ? std::get_if<KernelCall>(&method.instructions[index])
                         : nullptr;
  require(call != nullptr, "instruction {} of {} is not a kernel call", index, method.name);
  const Operator& op = table.at(method.operators[call->op].full());
  const BoundCall bound = bind_call(method, *call, Signature(op.signature));

  const auto lookup = [&](ValueId id) -> Value {
    if (const auto found = given.find(id); found != given.end()) return found->second;
    const TensorSpec* tensor = method.tensor(id);
    if (tensor == nullptr) return literal_of(method.values[id]);
    require(tensor->is_constant(), "instruction {} reads value {}, which was not given", index, id);
    return contents_of(*tensor, named_data);
  };
  std::vector<Operand> operands;
  for (const ValueId id : bound.arguments) operands.push_back(operand_of(method, id, lookup));
  Evaluation how{.kernels = kernels, .arithmetic = Arithmetic::Stock};
  for (const ValueId id : bound.results) {
    const TensorSpec* tensor = method.tensor(id);
    how.results.push_back(tensor != nullptr ? ResultRequest{tensor->dtype} : ResultRequest());
  }
  return evaluate(op, operands, how);
}

}  // namespace etlens
