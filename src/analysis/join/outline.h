// What is known of a method's instructions. A program gives all of them, and a trace those that
// ran. Either can then be matched with a record's graph in the same way.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <etlens/core/op_name.h>
#include <etlens/graph/debug_map.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// In the order of Instruction's alternatives.
enum class InstructionKind { Kernel, Delegate, Move, Jump, Free };

/// Stands in for a backend's name where no file gives it.
constexpr std::string_view kUnnamedBackend = "delegate";

struct OutlinedInstruction {
  InstructionKind kind = InstructionKind::Kernel;
  /// "aten::addmm.out" from a program, and "addmm.out" from a trace. A trace names neither prim ops
  /// nor kernels that were registered by hand. For a delegate call from a program, the backend.
  std::string name;
  bool is_prim = false;
  const Delegate* delegate = nullptr;          // Of a delegate call from a program.
  std::optional<Dims> result_sizes;            // Of its first result, if that is known.
  std::vector<std::string_view> inner_events;  // What a backend logged by name, in a trace.

  std::string_view base_name() const { return OpName(name).base; }
};

struct Outline {
  std::map<int32_t, OutlinedInstruction> instructions;
  bool is_complete = false;  // Nothing is missing, apart from branches that were not taken.
  /// A trace has these two only if it logged them. A scalar has no sizes.
  std::vector<std::optional<Dims>> input_sizes;
  std::vector<std::optional<Dims>> output_sizes;

  bool has(InstructionKind kind) const;
};

Outline outline_of(const Method& method);
Outline outline_of(const Trace& trace, const Run& run);

/// A record's maps tell only kernel calls from delegate calls.
Outline outline_of(const DebugMap& map);

/// Of an instruction that `map` has.
InstructionKind instruction_kind_in(const DebugMap& map, int32_t index);

/// "addmm.out", "a delegate call", "a jump".
std::string describe(const OutlinedInstruction& instruction);

/// The kind of instruction that the runtime wraps in an event of this name.
std::optional<InstructionKind> instruction_kind_of_event(std::string_view event_name);

}  // namespace etlens
