// What is known of a method's instructions. A program gives all of them, and a trace those that
// ran. Either can then be matched with a record's graph in the same way.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// In the order of Instruction's alternatives.
enum class InstructionKind { Kernel, Delegate, Move, Jump, Free };

struct OutlinedInstruction {
  InstructionKind kind = InstructionKind::Kernel;
  /// "aten::addmm.out" from a program, and "addmm.out" from a trace. A trace names neither prim ops
  /// nor kernels that were registered by hand. For a delegate call from a program, the backend.
  std::string name;
  bool is_prim = false;
  std::optional<Dims> result_sizes;            // Of its first result, if a trace logged that.
  std::vector<std::string_view> inner_events;  // What a backend logged by name, in a trace.

  /// "addmm".
  std::string_view base_name() const;
};

struct Outline {
  std::map<int32_t, OutlinedInstruction> instructions;
  bool is_complete = false;  // Nothing is missing, apart from branches that were not taken.
  std::vector<std::optional<Dims>> output_sizes;  // If a trace logged them; none for a scalar.

  bool has(InstructionKind kind) const;
};

Outline outline_of(const Method& method);
Outline outline_of(const Trace& trace, const Run& run);

/// "addmm.out", "a delegate call", "a jump".
std::string describe(const OutlinedInstruction& instruction);

/// The kind of instruction that the runtime wraps in an event of this name.
std::optional<InstructionKind> instruction_kind_of_event(std::string_view event_name);

}  // namespace etlens
