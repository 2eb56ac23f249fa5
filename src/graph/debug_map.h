// What the exporter recorded about the instructions that it emitted for one method.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace etlens {

using DebugHandles = std::vector<int64_t>;

struct DelegateDebugMap {
  std::string backend;
  /// By the id under which the backend logs an event. An integer id is its decimal text.
  std::map<std::string, DebugHandles> handles_by_event;
};

struct MappedInstruction {
  DebugHandles handles;
  bool is_list = false;  // Delegate calls have a list, even of one handle.
};

/// Each map is keyed by instruction index. Upstream leaves out the instructions of control flow.
struct DebugMap {
  std::map<int32_t, MappedInstruction> instructions;
  std::map<int32_t, DelegateDebugMap> delegates;
  std::map<int32_t, int64_t> delegate_output_counts;
};

/// How an event inside a delegate call came by its layer.
enum class Mapping {
  Exact,      ///< The event names it, or no other alignment is as good.
  Uncertain,  ///< Another alignment is as good, or the event is of a kind that was not expected.
  Inserted,   ///< It converts or reorders data for that layer.
};

}  // namespace etlens
