// ExecuTorch's own runtime, on this machine or on another, with some programs to run.
#pragma once

#include <map>
#include <memory>
#include <span>

#include <etlens/api/input_files.h>
#include <etlens/devices/runner.h>
#include <etlens/devices/trace_joiner.h>
#include <etlens/runtime/language_model.h>

namespace etlens::devices {

/// A program as it is shipped.
struct ProgramFiles {
  File program;
  std::vector<File> weights;
};

ProgramFiles shipped_files(const InputFiles& files);

/// No call of the method logs more, unless it loops very long.
uint64_t room_for_values(const Method& method);

struct CallOutputs {
  std::vector<Value> mutated_inputs;
  std::vector<Value> outputs;  // The model's own.
};

struct DeviceOptions {
  std::string on;      // As for a Session.
  std::string runner;  // A file on this machine. Without one, the executorch package there.
  size_t threads = 0;  // Zero leaves them to the runtime.
};

/// Times are in milliseconds, by the device's clock. A call that fails at a known instruction
/// throws an InstructionError, after which its trace can still be had.
class Device {
 public:
  /// Connects, and sends the programs. The members below take an index into them.
  Device(const DeviceOptions& options, const std::vector<ProgramFiles>& programs);

  const Program& program(size_t index) const { return programs_[index].program; }
  const std::string& name() const { return session_.device(); }
  std::string runtime() const { return runner_->runtime(); }
  uint64_t sent_bytes() const { return session_.sent_bytes(); }
  bool can_trace() const { return runner_->can_trace(); }
  std::optional<uint64_t> peak_bytes() { return runner_->peak_bytes(); }

  /// From here on the program has fresh memory, and so its first state, and is traced like this.
  void reset(size_t program, Tracing tracing = {});

  /// Returns the time that it took, which is zero if the method has been loaded since the reset.
  double load(size_t program, const std::string& method);

  /// Checks the inputs and sends them. They stay on the device for as long as the call is held,
  /// and it can be run until the program is reset.
  std::shared_ptr<const Call> prepare(size_t program, const std::string& method,
                                      std::span<const Value> inputs);

  /// Makes the calls with no pause between them, and returns the time of each.
  std::vector<CallTime> run(std::span<const std::shared_ptr<const Call>> calls);

  /// Of the call that was made last.
  CallOutputs outputs(const Call& call);

  /// Prepares a call, makes it and returns the model's outputs. It adds the time to `busy_ms`.
  std::vector<Value> call(size_t program, const std::string& method, std::span<const Value> inputs);
  double busy_ms() const { return busy_ms_; }

  /// Of all since the reset. Reset the program before it is called again.
  TraceFiles trace(size_t program);

 private:
  struct Step {
    std::shared_ptr<const Call> call;
    bool is_load = false;
  };

  struct SentProgram {
    Program program;
    Instance first;  // What each of its instances starts as.
    bool has_instance_per_method = false;
    std::map<int64_t, Instance> instances;
    std::map<std::string, const Instance*> loaded;  // By method.
    std::vector<Step> traced;
  };

  void send(const ProgramFiles& files, SentProgram& sent);
  std::unique_ptr<Runner> start_runner(const DeviceOptions& options);

  Session session_;
  std::vector<SentProgram> programs_;
  std::unique_ptr<Runner> runner_;
  std::vector<std::weak_ptr<const Call>> calls_;  // By id.
  size_t threads_;
  double busy_ms_ = 0;
};

/// `device` must outlive it.
LanguageModel language_model_on(Device& device, size_t program);

}  // namespace etlens::devices
