// The instructions of one call and what they gave, from a trace or as a program runs.
#pragma once

#include <etlens/runtime/executable.h>
#include <etlens/trace/trace.h>

namespace etlens::comparing {

struct LogEntry {
  int32_t instruction = 0;
  std::vector<Value> values;  // A kernel's results, or a delegate's inputs and then its outputs.
  std::optional<std::string> failure;  // Empty text if the reason is unknown.
};

class CallLog {
 public:
  virtual ~CallLog() = default;

  /// Nothing once the call is over.
  virtual std::optional<LogEntry> next() = 0;

  /// Once the call is over, the method's outputs, if they were logged.
  virtual std::vector<Value> outputs() const = 0;
};

class TracedCall final : public CallLog {
 public:
  TracedCall(const Trace& trace, const Run& run);

  std::optional<LogEntry> next() override;
  std::vector<Value> outputs() const override;

 private:
  const Trace& trace_;
  const Run& run_;
  size_t position_ = 0;
  std::optional<size_t> failing_event_;  // The end of the last instruction of an unfinished call.
};

/// Runs no further than it is asked, so that few results are held at once.
class LiveCall final : public CallLog {
 public:
  /// `executable` must be in the faithful mode.
  LiveCall(Executable& executable, std::span<const Value> inputs);

  std::optional<LogEntry> next() override;
  std::vector<Value> outputs() const override;

 private:
  Executable& executable_;
  bool is_running_ = true;
  bool has_failed_ = false;
};

/// Whether two runs logged the same bits at the same places.
bool log_the_same(const Trace& trace, const Run& a, const Run& b);

}  // namespace etlens::comparing
