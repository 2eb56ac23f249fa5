#include <set>

#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/api/load.h>
#include <etlens/api/models.h>
#include <etlens/api/recording.h>
#include <etlens/commands/call_inputs.h>
#include <etlens/commands/commands.h>
#include <etlens/commands/timed_calls.h>
#include <etlens/core/optional.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/etdump/etdump_writer.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/program/accesses.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/random_inputs.h>

namespace etlens::commands {
namespace {

struct PlannedCall {
  std::string method;
  std::vector<Value> inputs;
  std::optional<std::vector<Value>> expected;
  bool is_reported = true;  // Not if it only prepares the state for another method's test case.
};

bool is_test(const PlannedCall& call) { return call.expected.has_value(); }

class Runner {
 public:
  Runner(const RunRequest& request, const Messages& messages)
      : request_(request),
        messages_(messages),
        files_(request.files, {FileKind::Program, FileKind::Bundle, FileKind::Export,
                               FileKind::Weights, FileKind::Record}),
        report_{.mode = request.mode} {}

  RunReport run() && {
    check_usage();
    Program program = load_or_compile();
    const std::vector<PlannedCall> calls = plan_calls(program);

    files_.require_no_input_at(request_.trace);  // Now, though it is written only after the calls.
    OutputGroup outputs(files_.protected_inputs());
    if (request_.is_on_device()) {
      run_on_device(program, calls, outputs);
    } else {
      run_here(std::move(program), calls, outputs);
    }
    return std::move(report_);
  }

 private:
  void run_here(Program program, const std::vector<PlannedCall>& calls, OutputGroup& outputs) {
    report_.ran_on = ran_here();
    std::optional<ValuesFile> values;
    RunOptions options = run_options_for(request_.mode, request_.threads, request_.max_steps);
    if (!request_.trace.empty()) options.tracer = &recording_.emplace().tracer();
    if (!request_.values.empty()) options.tracer->set_sink(&values.emplace(request_.values));
    stand_in_where_needed(program, options);
    Module module(std::move(program), std::move(options), files_.weights());
    load_methods(module, calls);
    const auto save = [&] {
      if (recording_) save_trace(module, recording_->tracer(), request_.trace, messages_);
      if (values) values->commit();
      commit(outputs);
    };
    call_and_save(module.program(), save, [&] { make_calls(module, calls); });
    if (!report_.stand_ins.empty() && report_.passed() && std::ranges::any_of(calls, is_test))
      refuse_to_pass(report_.stand_ins, module.program().file_name);
  }

  void run_on_device(const Program& program, const std::vector<PlannedCall>& calls,
                     OutputGroup& outputs) {
    devices::Device device(
        device_options(request_),
        {compiled_ ? devices::ProgramFiles{{program.file_name, pte_bytes(program)}}
                   : devices::shipped_files(files_)});
    devices::Tracing tracing{.has_events = !request_.trace.empty()};
    for (const PlannedCall& call : calls) {
      if (request_.values.empty()) break;
      tracing.value_bytes +=
          devices::room_for_values(program.method(call.method)) * (request_.repeat.value_or(0) + 1);
    }
    device.reset(0, tracing);
    report_.mode = "executorch";
    for (const PlannedCall& call : calls) report_.load_ms += device.load(0, call.method);
    const auto save = [&] {
      report_.ran_on = ran_on(device);
      if (tracing.has_events) save_trace(device.trace(0), request_.trace, request_.values);
      commit(outputs);
    };
    call_and_save(program, save, [&] { make_calls(device, calls); });
  }

  // It saves even if a call fails, so that the trace shows how far that got.
  void call_and_save(const Program& program, const std::function<void()>& save,
                     const std::function<void()>& work) const {
    if (report_.seed) {
      messages_.note(
          format("No inputs were given, so they are random (--seed {}).", *report_.seed));
    }
    try {
      work();
    } catch (const InstructionError& error) {
      save();
      throw explained(error, program, running_method_);
    }
    save();
  }

  void commit(OutputGroup& outputs) {
    outputs.commit();
    if (!report_.calls.empty()) remove_earlier_outputs();
  }

  void check_usage() const {
    if (request_.is_on_device()) require_no_mode(request_.mode, request_.max_steps.has_value());
    if (!request_.values.empty() && (request_.trace.empty() || request_.trace == request_.values)) {
      throw Error("--values saves only the tensors of a trace",
                  "Give --trace and --values a file each");
    }
    if (!request_.input.empty() && !(request_.inputs.empty() && request_.call.empty())) {
      const char* other = request_.call.empty() ? "--inputs" : "--call";
      throw Error(format("both --input and {} were given", other), "Use one or the other");
    }
  }

  Program load_or_compile() {
    const File* file = files_.preferred({FileKind::Program, FileKind::Bundle, FileKind::Export});
    if (file == nullptr || kind_of(*file) != FileKind::Export) {
      return load_program(files_.program_file());
    }
    std::vector<Model> models = read_models(*file);
    if (!request_.method.empty()) models[0].name = request_.method;
    // A trace is of the program that `compile` writes, so that it fits that program's record.
    const bool is_for_host =
        request_.mode == "tuned" && request_.trace.empty() && !request_.is_on_device();
    compiled_ = compiler::compile(std::move(models),
                                  {.target = is_for_host ? &host_target() : &portable_target(),
                                   .checks_target = request_.is_on_device()});
    compiled_->program.file_name = file->name;
    return std::move(compiled_->program);
  }

  void stand_in_where_needed(Program& program, RunOptions& options) {
    const auto has_delegates = [](const Method& method) { return !method.delegates.empty(); };
    if (std::ranges::none_of(program.methods, has_delegates)) return;
    const std::optional<Record> record = files_.record();
    report_.stand_ins = add_stand_ins(program, pointer_to(record), options);
    if (report_.stand_ins.empty()) return;
    messages_.warn(
        format("etlens computes {} from the record. No such blob runs, so the results and "
               "the times are not the device's.",
               report_.stand_ins));
  }

  std::vector<PlannedCall> bundled_calls(const Program& program) const {
    std::vector<PlannedCall> calls;
    if (compiled_ || files_.find(FileKind::Program) != nullptr) return calls;
    const bool shares_state = !shared_state_of(program).buffers.empty();
    for (TestSuite& suite : read_bpte(*files_.find(FileKind::Bundle)).suites) {
      const bool is_chosen = request_.method.empty() || suite.method == request_.method;
      if (!is_chosen && !shares_state) continue;
      for (TestCase& test_case : suite.cases) {
        calls.push_back({suite.method, std::move(test_case.inputs), {}, is_chosen});
        if (!test_case.expected_outputs.empty()) calls.back().expected = test_case.expected_outputs;
      }
    }
    while (!calls.empty() && !calls.back().is_reported) calls.pop_back();
    return calls;
  }

  // Also protects the files that they come from.
  std::vector<PlannedCall> requested_calls(const Program& program) {
    std::vector<PlannedCall> calls;
    for (const GivenCall& call : given_calls(request_.inputs, request_.call)) {
      const Method& method = method_of(call, program, request_.method);
      calls.push_back({method.name, inputs_of(call, method)});
      files_.protect_test_case(call.folder);
    }
    if (request_.input.empty()) return calls;
    for (const Value& argument : request_.input) {
      if (const auto* path = std::get_if<std::string>(&argument)) files_.protect(*path);
    }
    const Method& method = choose_method(program, request_.method);
    return {{method.name, inputs_from_arguments(method, request_.input)}};
  }

  // Notes in the report where the inputs come from.
  std::vector<PlannedCall> plan_calls(const Program& program) {
    report_.inputs = "given";
    if (auto calls = requested_calls(program); !calls.empty()) return calls;
    report_.inputs = "bundle";
    if (auto calls = bundled_calls(program); !calls.empty()) return calls;
    const Method& method = choose_method(program, request_.method);
    report_.inputs = method.inputs.empty() ? "none" : "example";
    if (method.inputs.empty()) return {{method.name}};
    if (compiled_ && !request_.seed) {
      const Model& model = compiled_->lowered[0];
      if (model.sample_inputs) return {{method.name, *model.sample_inputs}};
      if (!model.missing_example_reason.empty()) {
        throw Error("its example inputs cannot be read: " + model.missing_example_reason,
                    "Give inputs with --input or --inputs, or --seed 0 for random ones",
                    model.file_name);
      }
    }
    report_.inputs = "random";
    report_.seed = request_.seed.value_or(0);
    return {{method.name, random_inputs(method, *report_.seed)}};
  }

  void load_methods(Module& module, const std::vector<PlannedCall>& calls) {
    std::set<std::string> names;
    for (const PlannedCall& call : calls) {
      if (!names.insert(call.method).second) continue;
      const Phase phase("loading " + call.method);
      report_.load_ms += milliseconds_of([&] { module.method(call.method); });
      const Executable& loaded = module.method(call.method);
      if (report_.mode == "tuned" && loaded.mode() != Mode::Tuned) report_.mode = "faithful";
      if (report_.why_not_tuned.empty()) report_.why_not_tuned = loaded.why_not_tuned();
      if (request_.values.empty() || !loaded.plan_fault().empty()) report_mode(loaded, messages_);
    }
  }

  // The first round gives the outputs. With --repeat it is also the warm-up.
  void make_calls(Module& module, const std::vector<PlannedCall>& calls) {
    const size_t repeats = request_.repeat.value_or(0);
    Phase phase("running", (repeats + 1) * calls.size());
    for (size_t round = 0; round <= repeats; ++round) {
      if (round == 1) report_.latencies_ms.clear();
      for (const PlannedCall& call : calls) {
        Executable& executable = module.method(running_method_ = call.method);
        report_.latencies_ms.push_back(milliseconds_of([&] {
          in_file(module.program().file_name, "", [&] { executable.start(call.inputs); });
          executable.finish();
        }));
        if (round == 0 && call.is_reported)
          report_call(call, executable.outputs(), executable.mutated_inputs());
        phase.advance();
      }
    }
  }

  // A device's first call is often far slower than the rest. So where nobody could tell from the
  // state or from a trace, the calls are repeated even without --repeat.
  void make_calls(devices::Device& device, const std::vector<PlannedCall>& calls) {
    const bool has_state = std::ranges::any_of(calls, [&](const PlannedCall& call) {
      return !accesses_of(device.program(0).method(call.method)).state.empty();
    });
    const bool times_anyway =
        !has_state && request_.trace.empty() && !std::ranges::any_of(calls, is_test);
    const size_t repeats = request_.repeat.value_or(times_anyway ? 1 : 0);
    Phase phase("running on " + device.name(), (repeats + 1) * calls.size());
    std::vector<std::shared_ptr<const devices::Call>> prepared;
    double round_ms = 0;
    for (const PlannedCall& call : calls) {
      const auto made = device.prepare(0, running_method_ = call.method, call.inputs);
      round_ms += report_.latencies_ms.emplace_back(device.run({&made, 1})[0].ms);
      const devices::CallOutputs given = device.outputs(*made);
      if (call.is_reported) report_call(call, given.outputs, given.mutated_inputs);
      if (repeats > 0) prepared.push_back(made);
      phase.advance();
    }
    if (repeats > 0) report_.latencies_ms.clear();
    // A pause lets a phone's cores slow down, so there is one only to show the progress.
    constexpr double kBatchMs = 500;
    constexpr double kMostRounds = 10'000;
    const auto batch_rounds =
        static_cast<size_t>(std::clamp(kBatchMs / round_ms, 1.0, kMostRounds));
    for (size_t done = 0; done < repeats; done += batch_rounds) {
      std::vector<std::shared_ptr<const devices::Call>> batch;
      for (size_t round = done; round < std::min(done + batch_rounds, repeats); ++round)
        batch.insert(batch.end(), prepared.begin(), prepared.end());
      for (const devices::CallTime& time : device.run(batch)) {
        report_.latencies_ms.push_back(time.ms);
        phase.advance();
      }
    }
  }

  void report_call(const PlannedCall& call, std::vector<Value> outputs,
                   const std::vector<Value>& mutated_inputs) {
    CallReport report{call.method, std::move(outputs)};
    if (call.expected) {
      report.check = check_outputs(*call.expected, report.outputs, {request_.rtol, request_.atol},
                                   mutated_inputs);
    }
    if (!request_.output_dir.empty()) {
      const std::string folder = format("{}/{}", request_.output_dir, report_.calls.size());
      const std::vector<std::string> paths = write_npy_folder(folder, "output", report.outputs);
      written_paths_.insert(written_paths_.end(), paths.begin(), paths.end());
    }
    report_.calls.push_back(std::move(report));
  }

  // They would be taken for this run's.
  void remove_earlier_outputs() {
    if (request_.output_dir.empty()) return;
    for (const std::string& path : written_paths_) files_.protect(path);
    remove_other_npy_files(request_.output_dir, "output", files_.protected_inputs());
  }

  // With the module and the source line, if a record or the export tells them.
  Error explained(const InstructionError& error, const Program& program,
                  const std::string& method) const {
    if (!compiled_) {
      const std::optional<Record> record = files_.record();
      return with_origin(error, program, method, pointer_to(record));
    }
    std::optional<Attribution> origin;
    const auto& mapped = compiled_->debug_maps[0].instructions;
    const auto found = mapped.find(error.instruction());
    compiled_->lowered[0].exported.graph.for_each_node([&](const Node& node, const Graph&) {
      if (found == mapped.end() || found->second.handles[0] != node.origin.debug_handle) return;
      origin = {.module = std::string(node.origin.module()), .source = node.origin.source()};
    });
    return with_origin(error, program, origin);
  }

  const RunRequest& request_;
  const Messages& messages_;
  InputFiles files_;
  RunReport report_;
  std::optional<compiler::Compiled> compiled_;  // For a .pt2.
  std::optional<Recording> recording_;
  std::string running_method_;
  std::vector<std::string> written_paths_;
};

}  // namespace

bool RunReport::passed() const {
  return std::all_of(calls.begin(), calls.end(),
                     [](const CallReport& call) { return !call.check || call.check->passed; });
}

RunReport run(const RunRequest& request, const Messages& messages) {
  return Runner(request, messages).run();
}

}  // namespace etlens::commands
