#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/slot.h>

namespace etlens {

void Slot::resize(DType natural_dtype, const Dims& sizes) {
  auto* tensor = std::get_if<Tensor>(&content);
  if (tensor == nullptr) fail("its result should be a tensor, but is {}", describe(*this));
  if (sizing >= Sizing::Inferred) {
    *tensor =
        Tensor::without_data(sizing == Sizing::Inferred ? natural_dtype : tensor->dtype, sizes);
    return;
  }
  if (tensor->sizes == sizes) return;
  if (sizing == Sizing::Fixed || sizes.size() != tensor->rank()) {
    fail("its result has the shape {}, but the program plans for {}", to_string(sizes),
         to_string(tensor->sizes));
  }
  const size_t room = capacity / size_of(tensor->dtype);
  if (static_cast<uint64_t>(element_count(sizes)) > room) {
    fail("its result has the shape {}, but the program has room for only {}", to_string(sizes),
         counted(room, "element"));
  }
  tensor->sizes = sizes;
  tensor->strides = dense_strides(sizes, dim_order);
}

Value value_of(const Slot& slot) {
  return match(
      slot.content, [](const Slot::List&) { return Value(); },
      [](const std::vector<double>&) { return Value(); },
      [](const auto& value) { return Value(value); });
}

std::string describe(const Slot& slot) {
  return match(
      slot.content,
      [](const Slot::List& items) {
        return format("[{}]", join(items, ", ", [](const Slot* item) -> std::string {
                        if (item == nullptr) return "None";
                        return std::holds_alternative<Slot::List>(item->content) ? "[...]"
                                                                                 : describe(*item);
                      }));
      },
      [](const std::vector<double>& numbers) { return format("[{}]", join(numbers)); },
      [](const auto& value) { return describe(Value(value)); });
}

}  // namespace etlens
