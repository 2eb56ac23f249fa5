// A method's values while it runs, and the memory behind them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include <etlens/ops/slot.h>
#include <etlens/program/program.h>

namespace etlens {

/// Constants that are not in the method's file, or not laid out as it says.
using ConstantOverrides = std::map<ValueId, Tensor>;

/// Arenas of state that all of a program's methods use, by memory id.
using SharedArenas = std::map<uint32_t, std::shared_ptr<std::byte>>;

/// With the initial values in place. Empty if the methods share no state.
SharedArenas make_shared_arenas(const Program& program);

class ValueTable {
 public:
  /// Its own arenas start zeroed, and the state in them with its initial value.
  ValueTable(const Method& method, const NamedData& named_data, const ConstantOverrides& overrides,
             const SharedArenas& shared);
  ValueTable(const ValueTable&) = delete;
  ValueTable& operator=(const ValueTable&) = delete;

  Slot& operator[](ValueId id) { return slots_[id]; }
  const Slot& operator[](ValueId id) const { return slots_[id]; }

  /// Undoes what a call did to scalars and to where tensors point, so that a call that failed
  /// half-way does not spoil the next. The contents of state stay.
  void rewind();

  /// Moves what is planned in an arena to other memory of its size, without the contents.
  void move_arena(const Method& method, uint32_t arena, std::shared_ptr<std::byte> memory);

  /// Points a planned tensor at other memory of its size, or with null at its own again.
  void place(const Method& method, ValueId id, std::byte* memory);

 private:
  Slot tensor_slot(const TensorSpec& spec, const NamedData& named_data, const SharedArenas& shared,
                   bool needs_memory);

  std::vector<std::shared_ptr<std::byte>> arenas_;
  std::vector<Slot> slots_;
  std::vector<std::pair<ValueId, Slot>> initial_;
};

}  // namespace etlens
