#include <algorithm>
#include <map>

#include <etlens/program/accesses.h>
#include <etlens/program/shared_state.h>

namespace etlens {
namespace {

// Otherwise unnamed state that a delegate only reads could be taken for one of its outputs.
AccessHints one_output_per_delegate_call(const Method& method) {
  AccessHints hints;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    if (std::holds_alternative<DelegateCall>(method.instructions[index]))
      hints.output_counts[index] = 1;
  }
  return hints;
}

// Those in which the method keeps anything but its state.
std::set<uint32_t> arenas_of_activations(const Method& method, const Accesses& accesses) {
  std::set<uint32_t> arenas = {1};
  const std::set<ValueId> state(accesses.state.begin(), accesses.state.end());
  const auto add = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      const TensorSpec* tensor = method.tensor(id);
      if (tensor != nullptr && tensor->placement && !state.contains(id)) {
        arenas.insert(tensor->placement->arena);
      }
    }
  };
  add(method.inputs);
  for (const Access& access : accesses.by_instruction) {
    add(access.writes);
    add(access.starts);
  }
  for (const Instruction& instruction : method.instructions) {
    if (const auto* call = std::get_if<DelegateCall>(&instruction)) {
      for (const Scratch& scratch : call->scratch) arenas.insert(scratch.placement.arena);
    }
  }
  return arenas;
}

bool can_be_same_buffer(const SharedBuffer& buffer, const TensorSpec& tensor) {
  const SharedBuffer::Use& first = buffer.uses.front();
  return buffer.size == tensor.nbytes() &&
         first.method->tensor(first.value)->dtype == tensor.dtype &&
         (buffer.name.empty() || tensor.name.empty() || buffer.name == tensor.name);
}

}  // namespace

const SharedBuffer* SharedState::find(const Method& method, ValueId value) const {
  for (const SharedBuffer& buffer : buffers) {
    for (const SharedBuffer::Use& use : buffer.uses) {
      if (use.method == &method && use.value == value) return &buffer;
    }
  }
  return nullptr;
}

SharedState shared_state_of(const Program& program) {
  std::map<std::pair<uint32_t, uint64_t>, SharedBuffer> by_place;
  std::set<uint32_t> unshared;
  for (const Method& method : program.methods) {
    if (method.arena_sizes.size() <= 2) continue;
    const Accesses accesses = accesses_of(method, one_output_per_delegate_call(method));
    unshared.merge(arenas_of_activations(method, accesses));
    for (const ValueId id : accesses.state) {
      const TensorSpec& tensor = *method.tensor(id);
      if (tensor.nbytes() == 0) continue;
      const Placement& place = *tensor.placement;
      SharedBuffer& buffer = by_place[{place.arena, place.offset}];
      if (buffer.uses.empty()) {
        buffer = {tensor.name, place, tensor.nbytes()};
      } else if (!can_be_same_buffer(buffer, tensor)) {
        unshared.insert(place.arena);
      }
      if (buffer.name.empty()) buffer.name = tensor.name;
      buffer.uses.push_back({&method, id});
    }
  }

  Placement end;  // Of the buffer before.
  for (const auto& [place, buffer] : by_place) {
    if (place.first == end.arena && place.second < end.offset) unshared.insert(end.arena);
    end = {place.first, place.second + buffer.size};
  }

  SharedState shared;
  for (auto& [place, buffer] : by_place) {
    if (unshared.contains(place.first)) continue;
    shared.arenas.insert(place.first);
    if (buffer.uses.front().method != buffer.uses.back().method) {
      shared.buffers.push_back(std::move(buffer));
    }
  }
  return shared;
}

}  // namespace etlens
