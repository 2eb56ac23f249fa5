// When each planned tensor holds something that is still needed, and whether the plan respects
// that.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <etlens/program/accesses.h>

namespace etlens {

/// Arena bytes with one owner: a tensor and its static views, or a delegate call's scratch.
struct Lifetime {
  ValueId value = -1;  // -1 for scratch, of which `scratch` is the index in the call at `first`.
  size_t scratch = 0;
  Placement placement;
  uint64_t size = 0;
  /// Instruction indices, both included. Inputs and state start at -1, and outputs and state end at
  /// the count of instructions. Whatever lives across a loop's back edge spans the whole loop.
  int32_t first = 0;
  int32_t last = 0;
  bool is_state = false;
  int32_t written_at = -1;  // The first instruction to do so; -1 for inputs and state.
};

/// A write onto bytes that, on some path, are read afterwards.
struct Collision {
  ValueId live_value = 0;
  ValueId overwriting_value = 0;  // -1 for a delegate's scratch.
  int32_t instruction = 0;        // -1 when inputs are set.
  std::optional<int32_t> reader;  // The next to need the live value; none for the caller.
  Placement placement;            // Of the bytes that the two share.
  uint64_t size = 0;
};

/// A static view of a move's target. It works only if all that may be moved there lies at its
/// offset.
struct MovedView {
  ValueId view = 0;
  std::vector<ValueId> sources;
};

struct MemoryUse {
  Accesses accesses;
  std::vector<Lifetime> lifetimes;
  std::vector<Collision> collisions;  // In instruction order, one for each pair of values.
  std::vector<MovedView> moved_views;
  /// Operands and the elementwise results that are computed in their place, after their last use.
  std::vector<std::pair<ValueId, ValueId>> reuses;
  std::vector<ValueId> misplaced_views;  // Static views that do not lie on what they are views of.

  bool is_sound() const { return collisions.empty() && misplaced_views.empty(); }
};

/// Follows every path, through moves, views, in-place operators, loops, state and scratch.
/// The method must be well formed.
MemoryUse memory_use_of(const Method& method, const AccessHints& hints = {});

/// `name` describes a value, by default as "value 7".
std::string describe(const Collision& collision,
                     const std::function<std::string(ValueId)>& name = {});

}  // namespace etlens
