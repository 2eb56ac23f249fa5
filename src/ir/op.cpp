#include <etlens/core/overloaded.h>
#include <etlens/ir/op.h>

namespace etlens::ir {

std::optional<Dims> Argument::integers() const {
  const List* items = get_if<List>();
  if (items == nullptr) return std::nullopt;
  Dims integers;
  for (const Argument& item : *items) {
    const auto* integer = item.get_if<int64_t>();
    if (integer == nullptr) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

Value to_value(const Argument& argument, const ValueLookup& value_of) {
  return match(
      argument.content,
      [&](Id id) {
        require(value_of != nullptr, "a dynamic value stands where only a literal can");
        return value_of(id);
      },
      [](DType dtype) { return Value(static_cast<int64_t>(dtype)); },
      [](const Argument::List&) -> Value { fail("a list stands where a single value should"); },
      [](const auto& literal) { return Value(literal); });
}

Operand to_operand(const Argument& argument, std::string_view type, const ValueLookup& value_of) {
  const auto* items = argument.get_if<Argument::List>();
  if (items == nullptr) {
    return std::visit([](const auto& value) { return Operand(value); },
                      to_value(argument, value_of));
  }
  std::vector<std::optional<Tensor>> tensors;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  for (const Argument& item : *items) {
    const Value value = to_value(item, value_of);
    const auto* integer = std::get_if<int64_t>(&value);
    if (type.starts_with("Tensor")) {
      tensors.push_back(as_tensor(value));
    } else if (lists_reals(type) && std::holds_alternative<double>(value)) {
      reals.push_back(std::get<double>(value));
    } else {
      if (integer == nullptr) fail("a list of {} holds {}", type, describe(value));
      integers.push_back(*integer);
      reals.push_back(static_cast<double>(*integer));
    }
  }
  if (type.starts_with("Tensor")) return tensors;
  return lists_reals(type) ? Operand(reals) : Operand(integers);
}

std::vector<Operand> Op::operands(const ValueLookup& value_of) const {
  const Signature signature(op->signature);
  std::vector<Operand> all;
  all.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    all.push_back(to_operand(arguments[i], signature.parameters.at(i).type, value_of));
  }
  return all;
}

bool Op::is_pure() const {
  return kind == Kind::Call && !op->is_random && !is(kAlias) && !is_guard();
}

bool Op::is_guard() const {
  if (is(kGuard)) return arguments[2].get_if<std::string>() != nullptr;
  return is(kDivisionGuard) && arguments[0].get_if<Id>() != nullptr && arguments[1] == operand(0);
}

}  // namespace etlens::ir
