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

class ValueTable {
 public:
  /// Arenas start zeroed, and state with its initial value.
  ValueTable(const Method& method, const NamedData& named_data, const ConstantOverrides& overrides);
  ValueTable(const ValueTable&) = delete;
  ValueTable& operator=(const ValueTable&) = delete;

  Slot& operator[](ValueId id) { return slots_[id]; }
  const Slot& operator[](ValueId id) const { return slots_[id]; }

  /// Undoes what a call did to scalars and to where tensors point, so that a call that failed
  /// half-way does not spoil the next. The contents of state stay.
  void rewind();

 private:
  Slot tensor_slot(const TensorSpec& spec, const NamedData& named_data, bool needs_memory);

  std::vector<std::shared_ptr<std::byte>> arenas_;
  std::vector<Slot> slots_;
  std::vector<std::pair<ValueId, Slot>> initial_;
};

}  // namespace etlens
