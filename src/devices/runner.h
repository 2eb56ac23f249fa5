// The program on a device that links ExecuTorch, and does what etlens asks of it.
#pragma once

#include <memory>
#include <span>

#include <etlens/devices/session.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens::devices {

struct Tracing {
  bool has_events = false;
  uint64_t value_bytes = 0;  // The room for logged values. With none, no values are logged.
};

/// A program as the runtime loads it, with memory and a tracer of its own.
struct Instance {
  int64_t id = 0;
  const Program* program = nullptr;
  std::string program_file;  // These two are names in the session. The second may be empty.
  std::string weights_file;
  Tracing tracing;
  bool shares_arenas = false;
};

struct Call {
  int64_t id = 0;
  const Instance* instance = nullptr;
  const Method* method = nullptr;
  std::vector<Value> inputs;  // Each of the kind, dtype and dim order that the method takes.
};

struct CallTime {
  double ms = 0;
  /// The part of it in which the system ran other work in place of the calling thread, if it tells.
  double preempted_ms = 0;
};

/// Times are in milliseconds, by the device's clock. An id that is used again replaces the old.
class Runner {
 public:
  virtual ~Runner() = default;

  /// "executorch 1.6.0".
  virtual std::string runtime() const = 0;
  virtual bool can_trace() const { return true; }

  /// These two return the time that they took.
  virtual double open(const Instance& instance) = 0;
  virtual double load(const Instance& instance, const Method& method) = 0;

  virtual void prepare(const Call& call) = 0;
  virtual std::vector<CallTime> run(std::span<const Call* const> calls) = 0;
  /// Of the call that was made last, with the inputs that it changed.
  virtual std::vector<Value> outputs(const Call& call) = 0;

  /// Together they have a run for each load and each call, in order. This ends the tracing.
  virtual std::vector<Trace> traces(const Instance& instance) = 0;
  /// By how much the runner's resident memory has grown at most, if it can tell.
  virtual std::optional<uint64_t> peak_bytes() = 0;
};

struct RunnerOptions {
  size_t threads = 0;  // Zero leaves them to the runtime.
  bool needs_llm_kernels = false;
  bool has_upstream_tracer = false;
};

/// One that takes etlens's requests: scripts/runner.py, or that of integrations/executorch.
std::unique_ptr<Runner> served_runner(Session& session, std::vector<std::string> command,
                                      const RunnerOptions& options);

/// Upstream's example. `help` is what it prints for --help, which lists the flags of that build.
std::unique_ptr<Runner> executor_runner(Session& session, std::string path, std::string help,
                                        const RunnerOptions& options);

}  // namespace etlens::devices
