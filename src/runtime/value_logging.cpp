#include <etlens/core/overloaded.h>
#include <etlens/runtime/value_logging.h>

namespace etlens {

tracer::TensorView TracedSlot::view_at(const void* self, size_t index) {
  const auto& traced = *static_cast<const TracedSlot*>(self);
  const auto* list = std::get_if<Slot::List>(&traced.slot_.content);
  const auto& tensor = std::get<Tensor>((list != nullptr ? *(*list)[index] : traced.slot_).content);
  std::copy(tensor.sizes.begin(), tensor.sizes.end(), traced.sizes_.begin());
  std::copy(tensor.strides.begin(), tensor.strides.end(), traced.strides_.begin());
  return {static_cast<int8_t>(tensor.dtype),
          tensor.rank(),
          traced.sizes_.data(),
          traced.strides_.data(),
          tensor.data,
          static_cast<size_t>(tensor.span_bytes())};
}

tracer::Value TracedSlot::value() const {
  using Traced = tracer::Value;
  return match(
      slot_.content, [](bool flag) { return Traced::of_bool(flag); },
      [](int64_t number) { return Traced::of_int(number); },
      [](double number) { return Traced::of_double(number); },
      [&](const Tensor&) {
        return Traced{Traced::Kind::Tensor, 0, this, 1, view_at};
      },
      [&](const Slot::List& items) {
        const bool holds_tensors = std::all_of(items.begin(), items.end(), [](const Slot* item) {
          return item != nullptr && std::holds_alternative<Tensor>(item->content);
        });
        return holds_tensors ? Traced::of_list(this, items.size(), view_at) : Traced::none();
      },
      [](const auto&) { return Traced::none(); });
}

}  // namespace etlens
