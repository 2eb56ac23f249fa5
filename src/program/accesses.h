// What each instruction does to tensors, with the views that a file only implies made plain.
#pragma once

#include <map>
#include <vector>

#include <etlens/program/program.h>

namespace etlens {

struct Access {
  std::vector<ValueId> reads;
  std::vector<ValueId> writes;                       // Whole, so that what they held is dead.
  std::vector<ValueId> updates;                      // In place. They are read too.
  std::vector<std::pair<ValueId, ValueId>> aliases;  // The first is pointed at the second's memory.
  /// Reads that a result may lie on, as each element is read just before it is overwritten.
  std::vector<ValueId> reusable;
  std::vector<ValueId> starts;  // Not yet written, but from here on they are filled piece by piece.
};

/// What is known from elsewhere, where the instructions alone leave a doubt.
struct AccessHints {
  std::map<int32_t, size_t> output_counts;  // Of delegate calls, by instruction.
  std::map<ValueId, ValueId> view_bases;    // Of static views.
};

struct Accesses {
  /// A static view never appears here: its base does.
  std::vector<Access> by_instruction;
  /// For each value, the tensor that it is a static view of, or else itself.
  std::vector<ValueId> base;
  /// Pairs that may be a view and its base, or a delegate's output and a dead tensor. Here they
  /// count as unrelated, but a new plan must keep them together.
  std::vector<std::pair<ValueId, ValueId>> possible_views;
  /// Planned tensors that keep their contents from call to call.
  std::vector<ValueId> state;
};

/// The method must be well formed.
///
/// A static view has no instruction. It shows only as a tensor that nothing writes, at the offset
/// and size of another; if several match, it is of the one that was written last.
Accesses accesses_of(const Method& method, const AccessHints& hints = {});

/// For each value, whether an instruction points it at another's memory, so it needs none.
std::vector<bool> alias_targets(const Method& method);

/// The overload that marks, in a program that was rewritten in memory, an operator that gives a
/// view of its first argument instead of a copy.
constexpr std::string_view kViewOverload = "view";

}  // namespace etlens
