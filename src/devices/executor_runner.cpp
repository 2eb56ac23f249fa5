// Drives upstream's executor_runner, which loads one method, calls it on one set of inputs, and
// ends.
#include <map>
#include <set>

#include <etlens/core/overloaded.h>
#include <etlens/core/quantity.h>
#include <etlens/devices/failures.h>
#include <etlens/devices/runner.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/program/accesses.h>

namespace etlens::devices {
namespace {

[[noreturn]] void refuse_for_executor_runner(std::string_view limit) {
  throw Error(format("executor_runner {}", limit),
              "Use the executorch package, or etlens's own runner", {}, Error::Kind::Unsupported);
}

std::string raw_bytes_of(const Value& value) {
  return match(
      value, [](None) { return std::string(); },
      [](const std::string&) -> std::string { refuse_for_executor_runner("takes no text"); },
      [](const Tensor& tensor) {
        return std::string(Bytes(tensor.data, tensor.nbytes(), nullptr).text());
      },
      [](auto number) { return packed(number); });
}

// From lines like "Model loaded in 1.5 ms." and "Iteration 1 of 5: 1.5 ms".
std::vector<double> logged_times(std::string_view marker, std::string_view log, size_t count) {
  std::vector<double> times;
  for (const std::string_view text : texts_after(marker, log)) {
    const std::vector<std::string_view> words = split(text, ' ');
    if (words.size() < 2) continue;
    if (const auto time = parse_quantity(words.end()[-2])) times.push_back(time->amount);
  }
  if (times.size() == count) return times;
  throw Error("executor_runner did not log its times",
              "Build it from ExecuTorch 1.3 or later, with -DEXECUTORCH_ENABLE_LOGGING=ON and the "
              "log level Info");
}

class ExecutorRunner final : public Runner {
 public:
  ExecutorRunner(Session& session, std::string path, std::string help, size_t threads)
      : session_(session), path_(std::move(path)), help_(std::move(help)), threads_(threads) {}

  std::string runtime() const override { return "executor_runner"; }
  bool can_trace() const override { return has_flag("etdump_path"); }

  double open(const Instance& instance) override {
    if (instance.tracing.value_bytes > 0) refuse_for_executor_runner("logs no values");
    if (instance.tracing.has_events && !can_trace()) {
      throw Error("this executor_runner cannot trace", std::string(kHowToEnableTracing));
    }
    traces_[instance.id].clear();
    called_.erase(instance.id);
    return 0;
  }

  double load(const Instance& instance, const Method& method) override {
    for (const ValueId id : method.outputs) {
      const TensorSpec* spec = method.tensor(id);
      if (spec != nullptr && !spec->placement && !spec->has_contents() &&
          !alias_targets(method)[id] && std::ranges::count(method.inputs, id) == 0) {
        refuse_for_executor_runner(
            "has no memory for an output that the program leaves to its caller");
      }
    }
    return logged_times("Model loaded in ", execute({0, &instance, &method}, 0, 1), 1)[0];
  }

  void prepare(const Call& call) override {
    // Each call has a process of its own, so the second would not see what the first left.
    if (!called_.insert(call.instance->id).second && !accesses_of(*call.method).state.empty()) {
      refuse_for_executor_runner("keeps no state from one call to the next");
    }
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const TensorSpec* spec = call.method->tensor(call.method->inputs[i]);
      if (spec != nullptr && spec->sizes != std::get<Tensor>(call.inputs[i]).sizes) {
        refuse_for_executor_runner("takes inputs only at their largest sizes");
      }
      session_.put(input_name(call, i), raw_bytes_of(call.inputs[i]), "an input");
    }
    warm_.erase(call.id);
  }

  // A call that has been made before is being timed, so its new process warms up first.
  std::vector<CallTime> run(std::span<const Call* const> calls) override {
    std::vector<CallTime> times;
    while (times.size() < calls.size()) {
      const Call& call = *calls[times.size()];
      size_t count = 1;
      while (times.size() + count < calls.size() && calls[times.size() + count] == &call) ++count;
      const size_t total = count + (warm_.insert(call.id).second ? 0 : 1);
      const auto made = logged_times("Iteration ", execute(call, total, count), total);
      for (const double time : std::span(made).last(count)) times.push_back({time});
    }
    return times;
  }

  std::vector<Value> outputs(const Call& call) override {
    std::vector<Value> values;
    for (const ValueId id : call.method->outputs) {
      const std::optional<Bytes> content = session_.take(format("output-{}.bin", values.size()));
      const TensorSpec* spec = call.method->tensor(id);
      if (std::holds_alternative<None>(call.method->values[id])) {
        values.emplace_back();
      } else if (spec == nullptr || (spec->dynamism != Dynamism::Static && content &&
                                     content->size() != spec->nbytes())) {
        refuse_for_executor_runner("gives only outputs that are tensors of their largest sizes");
      } else if (!content || content->size() != spec->nbytes()) {
        throw Error(format("executor_runner did not write all of output {}", values.size()),
                    "Make room on the device");
      } else {
        values.emplace_back(
            Tensor::view(spec->dtype, spec->sizes, spec->strides(), *content).clone());
      }
    }
    return values;
  }

  std::vector<Trace> traces(const Instance& instance) override {
    return std::move(traces_[instance.id]);
  }

  std::optional<uint64_t> peak_bytes() override { return std::nullopt; }

 private:
  static std::string input_name(const Call& call, size_t index) {
    return format("input{}-{}", call.id, index);
  }

  bool has_flag(std::string_view name) const {
    return help_.find(format("-{} ", name)) != std::string::npos;
  }

  std::vector<std::string> command_for(const Call& call, size_t executions) const {
    const Instance& instance = *call.instance;
    std::vector<std::string> command = {path_};
    const auto add = [&](std::string_view flag, const auto& value) {
      command.push_back(format("--{}={}", flag, value));
    };
    add("model_path", session_.path_of(instance.program_file));
    add("num_executions", executions);
    if (!instance.weights_file.empty()) add("data_path", session_.path_of(instance.weights_file));
    if (call.method != instance.program->methods.data()) add("method_name", call.method->name);
    if (threads_ > 0) add("cpu_threads", threads_);
    if (has_flag("print_output")) add("print_output", "none");
    if (can_trace()) add("etdump_path", session_.path_of("trace"));
    if (executions > 0) add("output_file", session_.path_of("output"));
    std::vector<std::string> inputs(call.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = session_.path_of(input_name(call, i));
    if (!inputs.empty()) add("inputs", join(inputs, ","));
    return command;
  }

  // Returns the log. Of the trace, it keeps the last `kept_runs`.
  std::string execute(const Call& call, size_t executions, size_t kept_runs) {
    Session::Outcome outcome = session_.run(command_for(call, executions));
    if (outcome.status != 0) throw runner_failure(session_.device(), outcome.status, outcome.log);
    if (call.instance->tracing.has_events) {
      Trace& trace = traces_[call.instance->id].emplace_back(read_etdump(
          {"the trace from " + session_.device(), session_.take("trace").value_or(Bytes())}));
      const auto kept = static_cast<ptrdiff_t>(std::min(kept_runs, trace.runs.size()));
      trace.runs.erase(trace.runs.begin(), trace.runs.end() - kept);
    }
    return std::move(outcome.log);
  }

  Session& session_;
  std::string path_;
  std::string help_;
  size_t threads_;
  std::map<int64_t, std::vector<Trace>> traces_;  // By instance.
  std::set<int64_t> called_;                      // Instances.
  std::set<int64_t> warm_;                        // Calls.
};

}  // namespace

std::unique_ptr<Runner> executor_runner(Session& session, std::string path, std::string help,
                                        const RunnerOptions& options) {
  return std::make_unique<ExecutorRunner>(session, std::move(path), std::move(help),
                                          options.threads);
}

}  // namespace etlens::devices
