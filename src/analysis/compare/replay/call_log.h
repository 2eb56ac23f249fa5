// The instructions of one call and what they gave, from a trace or as a program runs.
#pragma once

#include <etlens/core/generator.h>
#include <etlens/runtime/executable.h>
#include <etlens/trace/trace.h>

namespace etlens::comparing {

struct LogEntry {
  static constexpr int32_t kOutputs = -1;  // In place of an instruction: `values` are the method's.

  int32_t instruction = kOutputs;
  std::vector<Value> values;  // A kernel's results, or a delegate's inputs and then its outputs.
  std::optional<std::string> failure;  // If it failed, the reason, which may be empty.
};

/// An entry for each instruction that ran, and then one for the outputs.
using CallLog = Generator<LogEntry>;

CallLog traced_log(const Trace& trace, const Run& run);

/// Runs one instruction at a time, on demand, so that few results are held at once. `executable`
/// must be in the faithful mode.
CallLog live_log(Executable& executable, std::vector<Value> inputs);

/// Whether two runs logged the same bits at the same places.
bool log_the_same(const Trace& trace, const Run& a, const Run& b);

}  // namespace etlens::comparing
