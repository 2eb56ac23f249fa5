#include <etlens/ops/call.h>

namespace etlens {

void Call::fail_on_kind(const Slot& slot, size_t index, std::string_view wanted) {
  fail("argument {} should be {}, but is {}", index, wanted, describe(slot));
}

Scalar Call::scalar(size_t index) const {
  if (const auto* real = std::get_if<double>(&slot(index).content)) return *real;
  if (const auto* flag = std::get_if<bool>(&slot(index).content)) return *flag;
  return get<int64_t>(slot(index), index, "a number");
}

std::string_view Call::text(size_t index) const {
  if (is_none(index)) return {};
  return get<std::string>(slot(index), index, "a string");
}

std::span<const double> Call::reals(size_t index) const {
  const auto* items = std::get_if<Slot::List>(&slot(index).content);
  if (is_none(index) || (items != nullptr && items->empty())) return {};
  return get<std::vector<double>>(slot(index), index, "a list of floats");
}

const Slot::List& Call::list(size_t index) const {
  static const Slot::List kEmpty;
  return is_none(index) ? kEmpty : get<Slot::List>(slot(index), index, "a list");
}

const Slot& Call::item_slot(size_t index, size_t item) const {
  static const Slot kAbsent;
  const Slot::List& items = list(index);
  require(item < items.size(), "argument {} has only {} items", index, items.size());
  return items[item] != nullptr ? *items[item] : kAbsent;
}

Dims Call::integers(size_t index) const {
  if (const auto* lone = std::get_if<int64_t>(&slot(index).content)) return {*lone};
  Dims items;
  for (size_t item = 0; item < list_size(index); ++item) items.push_back(integer_item(index, item));
  return items;
}

int64_t Call::integer_item(size_t index, size_t item) const {
  return get<int64_t>(item_slot(index, item), index, "a list of integers");
}

const Tensor& Call::tensor_item(size_t index, size_t item) const {
  return get<Tensor>(item_slot(index, item), index, "a list of tensors");
}

const Tensor* Call::optional_tensor_item(size_t index, size_t item) const {
  return std::holds_alternative<None>(item_slot(index, item).content) ? nullptr
                                                                      : &tensor_item(index, item);
}

Slot& Call::result_slot(size_t index) const {
  require(index < results_.size(), "it has more results than the {} that the program takes",
          results_.size());
  return *results_[index];
}

const Tensor& Call::result(size_t index) const {
  const auto* tensor = std::get_if<Tensor>(&result_slot(index).content);
  require(tensor != nullptr, "its result {} should be a tensor", index);
  return *tensor;
}

}  // namespace etlens
