#include "integrations/stock_call.h"

#include <deque>

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <etlens/core/overloaded.h>

#include "runner_values.h"

namespace etlens {
namespace {

namespace et = executorch::runtime;
using StockTensor = executorch::aten::Tensor;

// A kernel's arguments, and whatever they point to.
class Stack {
 public:
  et::EValue* add(const Operand& operand) {
    return &values_.emplace_back(match(
        operand, [](None) { return et::EValue(); },
        [&](const Tensor& tensor) { return et::EValue(wrapped(tensor)); },
        [&](const std::string& text) { return array_of(text); },
        [&](const std::vector<double>& reals) { return array_of(reals); },
        [&](const std::vector<int64_t>& integers) { return list_of(integers, integers); },
        [&](const std::vector<std::optional<Tensor>>& tensors) {
          return list_of(tensors, std::vector<StockTensor>(tensors.size(), StockTensor(nullptr)));
        },
        [](auto number) { return et::EValue(number); }));
  }

  et::EValue* add_flags(const std::vector<double>& reals) {
    auto& flags = keep(std::array<bool, 3>{reals.at(0) != 0, reals.at(1) != 0, reals.at(2) != 0});
    return &values_.emplace_back(
        &keep(executorch::aten::ArrayRef<bool>(flags.data(), flags.size())));
  }

  et::EValue* add_optional_tensors(const std::vector<std::optional<Tensor>>& tensors) {
    return &values_.emplace_back(
        list_of(tensors, std::vector<std::optional<StockTensor>>(tensors.size())));
  }

 private:
  template <class T>
  T& keep(T value) {
    const auto owner = std::make_shared<T>(std::move(value));
    kept_.push_back(owner);
    return *owner;
  }

  StockTensor wrapped(const Tensor& tensor) {
    const Tensor& dense = keep(tensor.clone());
    return *keep(executorch::extension::make_tensor_ptr(
        std::vector<int32_t>(dense.sizes.begin(), dense.sizes.end()), dense.data,
        static_cast<executorch::aten::ScalarType>(dense.dtype)));
  }

  template <class Items>
  et::EValue array_of(const Items& items) {
    const Items& kept = keep(items);
    return {&keep(et::ArrayRef<typename Items::value_type>(kept.data(), kept.size()))};
  }

  template <class Item, class Unboxed>
  et::EValue list_of(const std::vector<Item>& items, std::vector<Unboxed> unboxed) {
    auto& boxed = keep(std::vector<et::EValue*>());
    for (const Item& item : items) {
      if constexpr (std::is_integral_v<Item>) {
        boxed.push_back(add(item));
      } else {
        boxed.push_back(item ? add(*item) : nullptr);
      }
    }
    // Neither array may be null, even if it is empty.
    boxed.push_back(nullptr);
    unboxed.reserve(1);
    return {&keep(et::BoxedEvalueList<Unboxed>(boxed.data(), keep(std::move(unboxed)).data(),
                                               static_cast<int>(items.size())))};
  }

  std::vector<std::shared_ptr<void>> kept_;  // First, since a value's destructor reads its list.
  std::deque<et::EValue> values_;
};

// A result's memory holds something, as an arena's does.
Tensor dirty_like(const Tensor& like) {
  Tensor tensor = Tensor::zeros(like.dtype, like.sizes);
  std::fill_n(tensor.data, tensor.nbytes(), std::byte{1});
  return tensor;
}

Value owned(const et::EValue& given) {
  const Value value = from_evalue(given);
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? tensor->clone() : value;
}

}  // namespace

std::optional<std::vector<Value>> call_on_stock(const Operator& op,
                                                const std::vector<Operand>& operands,
                                                const std::vector<Value>& like) {
  const Signature signature(op.signature);
  Stack stack;
  std::vector<et::EValue*> arguments;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto* tensors = std::get_if<std::vector<std::optional<Tensor>>>(&operands[i]);
    const bool has_optional_items = signature.parameters[i].type == "Tensor?[]";
    arguments.push_back(has_optional_items ? stack.add_optional_tensors(*tensors)
                        : signature.parameters[i].type == "bool[]"
                            ? stack.add_flags(std::get<std::vector<double>>(operands[i]))
                            : stack.add(operands[i]));
  }
  std::vector<et::EValue*> results;
  if (signature.results == Signature::Results::Self) {
    results = {arguments[0]};
  } else if (signature.results == Signature::Results::TensorList) {
    std::vector<std::optional<Tensor>> pieces;
    pieces.reserve(like.size());
    for (const Value& piece : like) pieces.emplace_back(dirty_like(std::get<Tensor>(piece)));
    arguments.push_back(stack.add(pieces));
  } else {
    for (size_t i = 0; i < signature.result_count; ++i) {
      const auto* tensor = std::get_if<Tensor>(&like.at(i));
      results.push_back(stack.add(tensor != nullptr ? dirty_like(*tensor) : Operand()));
      arguments.push_back(results.back());
    }
  }
  const et::EValue& last = *arguments.back();
  if (signature.writes_results()) arguments.push_back(stack.add(None()));

  executorch::extension::MallocMemoryAllocator scratch;
  et::KernelRuntimeContext context(nullptr, &scratch);
  et::get_op_function_from_registry(op.name.c_str())
      .get()(context, {arguments.data(), arguments.size()});
  if (context.failure_state() != et::Error::Ok) return std::nullopt;
  std::vector<Value> values;
  values.reserve(like.size());
  for (const et::EValue* result : results) values.push_back(owned(*result));
  if (results.empty()) {
    for (const StockTensor& piece : last.toTensorList()) values.push_back(owned(piece));
  }
  return values;
}

}  // namespace etlens
