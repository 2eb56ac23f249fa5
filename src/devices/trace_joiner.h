// Makes one trace of what a device recorded, with what only the host knows: the methods, the inputs
// and the device's name. It is then as if etlens's tracer had made it, whichever did.
#pragma once

#include <etlens/api/recording.h>
#include <etlens/program/program.h>
#include <etlens/runtime/trace_labels.h>
#include <etlens/trace/trace.h>

namespace etlens::devices {

struct TraceFiles {
  File trace;
  std::optional<File> values;  // Its debug buffer, if it logs values.
};

/// The runs of one instance, of which the first `next` have been taken.
struct RunQueue {
  /// Throws if a trace is empty, or has lost anything.
  explicit RunQueue(std::vector<Trace> recorded);

  std::vector<Trace> traces;
  std::vector<std::pair<const Trace*, const Run*>> runs;
  size_t next = 0;
};

class TraceJoiner {
 public:
  explicit TraceJoiner(bool keeps_values);

  /// Takes the runs of a call on `inputs`, or for null those of a load.
  void add_next(RunQueue& queue, const Method& method, const std::vector<Value>* inputs);

  TraceFiles finish(const Labels& labels);

 private:
  void add_inputs(const Method& method, const std::vector<Value>& inputs);
  void add_run(const Trace& trace, const Run& run);
  void add_span(const Trace& trace, const Event& event, const Span& span);
  void add_values(const Trace& trace, const Event& event, const Logged& logged);

  Recording recording_;
  uint64_t shift_ = 0;  // Each process of a runner has its own zero of time.
  uint64_t end_ = 0;
};

}  // namespace etlens::devices
