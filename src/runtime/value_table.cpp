#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>
#include <etlens/program/accesses.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/binding.h>
#include <etlens/runtime/value_table.h>

namespace etlens {
namespace {

bool is_number_or_none(const Slot& slot) {
  return std::visit(
      []<class T>(const T&) { return std::is_arithmetic_v<T> || std::is_same_v<T, None>; },
      slot.content);
}

}  // namespace

ValueTable::ValueTable(const Method& method, const NamedData& named_data,
                       const ConstantOverrides& overrides)
    : slots_(method.values.size()) {
  for (size_t id = 0; id < method.arena_sizes.size(); ++id) {
    arenas_.push_back(id == 0 ? nullptr : allocate_zeroed(method.arena_sizes[id]));
  }
  const std::vector<bool> is_variable = variables_of(method);
  const std::vector<bool> is_alias = alias_targets(method);

  for (ValueId id = 0; id < std::ssize(slots_); ++id) {
    Slot& slot = slots_[id];
    const auto list_of = [&](const std::vector<ValueId>& items) {
      auto& list = slot.content.emplace<Slot::List>();
      for (const ValueId item : items) list.push_back(item >= 0 ? &slots_[item] : nullptr);
    };
    match(
        method.values[id],
        [&](const TensorSpec& spec) {
          if (const auto constant = overrides.find(id); constant != overrides.end()) {
            slot.content = constant->second;
            return;
          }
          slot = at_place(format("value {}", id),
                          [&] { return tensor_slot(spec, named_data, !is_alias[id]); });
        },
        [&](const IntList& list) { list_of(list.items); },
        [&](const TensorList& list) { list_of(list.items); },
        [](const std::vector<bool>&) {},  // Only backward operators take these.
        [&](const auto& literal) { slot.content = literal; });
    if (is_variable[id] && is_number_or_none(slot)) initial_.emplace_back(id, slot);
  }
  for (const Instruction& instruction : method.instructions) {
    const auto* move = std::get_if<MoveCall>(&instruction);
    const auto* free = std::get_if<FreeCall>(&instruction);
    const ValueId id = move != nullptr ? move->to : free != nullptr ? free->value : -1;
    if (method.tensor(id) != nullptr) initial_.emplace_back(id, slots_[id]);
  }
}

Slot ValueTable::tensor_slot(const TensorSpec& spec, const NamedData& named_data,
                             bool needs_memory) {
  Slot slot{.sizing = spec.dynamism == Dynamism::Static ? Sizing::Fixed : Sizing::Bounded,
            .dim_order = spec.dim_order};
  if (spec.is_constant()) {
    slot.content = contents_of(spec, named_data);
    return slot;
  }
  Tensor tensor{spec.dtype, spec.sizes, spec.strides()};
  if (spec.placement) {
    require(spec.placement->offset % size_of(spec.dtype) == 0,
            "its offset {} is not aligned for {}", spec.placement->offset, name_of(spec.dtype));
    tensor.data = arenas_[spec.placement->arena].get() + spec.placement->offset;
    if (spec.has_contents()) copy_elements(tensor, contents_of(spec, named_data));
  } else if (needs_memory) {  // A device's caller would bring it.
    tensor.data = arenas_.emplace_back(allocate_zeroed(spec.nbytes())).get();
  } else {
    return slot;  // It is None until it is given something to point at.
  }
  slot.is_writable = true;
  slot.capacity = spec.nbytes();
  slot.content = std::move(tensor);
  return slot;
}

void ValueTable::rewind() {
  for (const auto& [id, slot] : initial_) slots_[id] = slot;
}

}  // namespace etlens
