#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>
#include <etlens/program/accesses.h>
#include <etlens/program/binding.h>
#include <etlens/program/operands.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/value_table.h>

namespace etlens {
namespace {

bool is_number_or_none(const Slot& slot) {
  return std::visit(
      []<class T>(const T&) { return std::is_arithmetic_v<T> || std::is_same_v<T, None>; },
      slot.content);
}

Tensor placed_in(std::byte* arena, const TensorSpec& spec) {
  require(spec.placement->offset % size_of(spec.dtype) == 0, "its offset {} is not aligned for {}",
          spec.placement->offset, name_of(spec.dtype));
  return {spec.dtype, spec.sizes, spec.strides(), arena + spec.placement->offset};
}

}  // namespace

SharedArenas make_shared_arenas(const Program& program) {
  SharedArenas arenas;
  for (const SharedBuffer& buffer : shared_state_of(program).buffers) {
    const uint32_t arena = buffer.placement.arena;
    if (arenas.contains(arena)) continue;
    uint64_t size = 0;
    for (const Method& method : program.methods) {
      if (arena < method.arena_sizes.size()) size = std::max(size, method.arena_sizes[arena]);
    }
    arenas[arena] = allocate_zeroed(size);
  }
  for (const Method& method : program.methods) {
    for (const ValueSpec& value : method.values) {
      const auto* spec = std::get_if<TensorSpec>(&value);
      if (spec == nullptr || !spec->placement || !arenas.contains(spec->placement->arena)) continue;
      // A method whose .ptd is missing is refused when it is loaded.
      if (spec->is_external ? program.named_data.entries.contains(spec->name)
                            : spec->has_contents()) {
        copy_elements(placed_in(arenas[spec->placement->arena].get(), *spec),
                      contents_of(*spec, program.named_data));
      }
    }
  }
  return arenas;
}

ValueTable::ValueTable(const Method& method, const NamedData& named_data,
                       const ConstantOverrides& overrides, const SharedArenas& shared)
    : slots_(method.values.size()) {
  arenas_.resize(method.arena_sizes.size());
  for (uint32_t id = 1; id < method.arena_sizes.size(); ++id) {
    arenas_[id] = shared.contains(id) ? shared.at(id) : allocate_zeroed(method.arena_sizes[id]);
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
                          [&] { return tensor_slot(spec, named_data, shared, !is_alias[id]); });
        },
        [&](const IntList& list) { list_of(list.items); },
        [&](const TensorList& list) { list_of(list.items); },
        [&](const std::vector<bool>& flags) {
          slot.content = std::vector<double>(flags.begin(), flags.end());
        },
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
                             const SharedArenas& shared, bool needs_memory) {
  Slot slot{.sizing = spec.dynamism == Dynamism::Static ? Sizing::Fixed : Sizing::Bounded,
            .dim_order = spec.dim_order};
  if (spec.is_constant()) {
    slot.content = contents_of(spec, named_data);
    return slot;
  }
  Tensor tensor{spec.dtype, spec.sizes, spec.strides()};
  if (spec.placement) {
    tensor = placed_in(arenas_[spec.placement->arena].get(), spec);
    if (spec.has_contents() && !shared.contains(spec.placement->arena)) {
      copy_elements(tensor, contents_of(spec, named_data));
    }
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

void ValueTable::move_arena(const Method& method, uint32_t arena,
                            std::shared_ptr<std::byte> memory) {
  if (arenas_[arena] == memory) return;
  arenas_[arena] = std::move(memory);
  for (ValueId id = 0; id < std::ssize(slots_); ++id) place(method, id, nullptr);
}

void ValueTable::place(const Method& method, ValueId id, std::byte* memory) {
  const TensorSpec* spec = method.tensor(id);
  auto* tensor = std::get_if<Tensor>(&slots_[id].content);
  if (spec == nullptr || !spec->placement || tensor == nullptr) return;
  tensor->data =
      memory != nullptr ? memory : placed_in(arenas_[spec->placement->arena].get(), *spec).data;
}

void ValueTable::rewind() {
  for (const auto& [id, slot] : initial_) slots_[id] = slot;
}

}  // namespace etlens
