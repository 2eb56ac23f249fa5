#include <chrono>
#include <set>

#include <etlens/analysis/inspect/method_attribution.h>
#include <etlens/api/input_files.h>
#include <etlens/api/load.h>
#include <etlens/api/models.h>
#include <etlens/cli/call_inputs.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/cli/trace_output.h>
#include <etlens/compiler/compile.h>
#include <etlens/core/optional.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/module.h>
#include <etlens/runtime/random_inputs.h>
#include <etlens/views/run_view.h>

namespace etlens::cli {
namespace {

struct PlannedCall {
  std::string method;
  std::vector<Value> inputs;
  std::optional<std::vector<Value>> expected;
};

template <class Work>
double milliseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

class RunCommand final : public Command {
 public:
  Help help() const override {
    return {"run", "Run a program, or a bundle's test cases",
            "  etlens run model.pte --input x.npy --output-dir out\n"
            "  etlens run model.pte --repeat 50 --trace run.etdp\n"
            "  etlens run model.bpte --rtol 1e-3"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A .pte, .bpte or .pt2, and perhaps its .ptd and its record");
    options.text("--method", "NAME", method_, "The method to call (default: forward)");
    options.texts("--input", "X", arguments_, "The next input: a .npy, a number or a list");
    options.texts("--inputs", "DIR", folders_, "One call, on DIR/input_<i>.npy; may be repeated");
    options.count("--seed", seed_, "For the random inputs that are used when none are given");
    options.text("--output-dir", "DIR", output_dir_, "Write DIR/<call>/output_<i>.npy");
    options.count("--repeat", repeat_, "After a warm-up, time the calls N more times");
    options.text("--trace", "FILE", trace_path_, "Write an ETDump");
    options.text("--values", "FILE", values_path_, "With --trace, save inputs and every result");
    options.count("--threads", threads_, "(default: one per core)");
    options.choice("--mode", {"tuned", "faithful", "plain"}, mode_,
                   "Rewritten for speed (default); as written; or that, on the plain kernels");
    options.count("--max-steps", max_steps_, "End a call after N instructions (default: 20000000)");
    options.real("--rtol", tolerance_.relative, "For test cases (default: 1e-4)");
    options.real("--atol", tolerance_.absolute, "For test cases (default: 1e-5)");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    const InputFiles files(paths_, {FileKind::Program, FileKind::Bundle, FileKind::Export,
                                    FileKind::Weights, FileKind::Record});
    check_usage();
    Program program = program_from(files);
    const std::vector<PlannedCall> calls = plan_calls(files, program);

    const ProtectedInputs inputs = inputs_among(files);
    inputs.require_none_at(trace_path_);  // Now, though it is written only after the calls.
    OutputGroup outputs(inputs);
    std::optional<TraceOutput> trace;
    if (!trace_path_.empty()) trace.emplace(trace_path_, values_path_);
    Module module(std::move(program), run_options(trace ? &trace->tracer() : nullptr),
                  files.weights());
    RunReport report;
    load_methods(module, calls, report);
    std::string method;
    try {
      make_calls(module, calls, report, method);
    } catch (const InstructionError& error) {
      if (trace) trace->save(module.fates_json());
      outputs.commit();
      throw explained(error, files, module.program(), method);
    }
    if (trace) trace->save(module.fates_json());
    outputs.commit();

    print(format_ == "json" ? run_json(report) : run_text(report, output_terminal()));
    const bool has_failed =
        std::any_of(report.calls.begin(), report.calls.end(),
                    [](const auto& call) { return call.check && !call.check->passed; });
    return has_failed ? ExitStatus::FoundSomething : ExitStatus::Fine;
  }

 private:
  void check_usage() const {
    if (!values_path_.empty() && (trace_path_.empty() || trace_path_ == values_path_)) {
      throw Error("--values saves only the tensors of a trace", "Add --trace with another file");
    }
    if (!arguments_.empty() && !folders_.empty()) {
      throw Error("both --input and --inputs were given", "Use one or the other");
    }
  }

  ProtectedInputs inputs_among(const InputFiles& files) const {
    ProtectedInputs inputs = files.protected_inputs();
    for (const std::string& argument : arguments_) inputs.add(argument);
    for (const std::string& path : test_case_paths(folders_)) inputs.add(path);
    return inputs;
  }

  Program program_from(const InputFiles& files) {
    const File* exported = files.preferred({FileKind::Program, FileKind::Bundle, FileKind::Export});
    if (exported == nullptr || kind_of(*exported) != FileKind::Export) {
      return load_program(files.program_file());
    }
    std::vector<Model> models = read_models(*exported);
    if (!method_.empty()) models[0].name = method_;
    samples_ = models[0].sample_inputs;
    compiled_ = compiler::compile(std::move(models));
    return std::move(compiled_->program);
  }

  RunOptions run_options(tracer::Tracer* tracer) const {
    RunOptions options = run_options_for(mode_, threads_.value_or(0));
    options.tracer = tracer;
    options.max_steps = max_steps_.value_or(options.max_steps);
    return options;
  }

  std::vector<PlannedCall> bundled_calls(const InputFiles& files) const {
    std::vector<PlannedCall> calls;
    if (compiled_ || files.find(FileKind::Program) != nullptr) return calls;
    for (TestSuite& suite : read_bpte(*files.find(FileKind::Bundle)).suites) {
      if (!method_.empty() && suite.method != method_) continue;
      for (TestCase& test_case : suite.cases) {
        calls.push_back({suite.method, std::move(test_case.inputs)});
        if (!test_case.expected_outputs.empty()) calls.back().expected = test_case.expected_outputs;
      }
    }
    return calls;
  }

  std::vector<PlannedCall> plan_calls(const InputFiles& files, const Program& program) {
    std::vector<PlannedCall> calls;
    if (arguments_.empty() && folders_.empty()) calls = bundled_calls(files);
    if (!calls.empty()) return calls;

    const Method& method = choose_method(program, method_);
    for (const std::string& folder : folders_) {
      calls.push_back({method.name, inputs_from_folder(method, folder)});
    }
    if (!arguments_.empty())
      calls.push_back({method.name, inputs_from_arguments(method, arguments_)});
    if (calls.empty() && samples_ && !seed_) calls.push_back({method.name, *samples_});
    if (calls.empty()) {
      calls.push_back({method.name, random_inputs(method, seed_.value_or(0))});
      is_random_ = !method.inputs.empty();
    }
    return calls;
  }

  void load_methods(Module& module, const std::vector<PlannedCall>& calls,
                    RunReport& report) const {
    std::set<std::string> names;
    for (const PlannedCall& call : calls) {
      if (!names.insert(call.method).second) continue;
      const Phase phase("loading " + call.method);
      report.load_ms += milliseconds_of([&] { module.method(call.method); });
      const Executable& loaded = module.method(call.method);
      report.is_tuned &= loaded.mode() == Mode::Tuned;
      if (loaded.plan_fault().empty()) continue;
      print_warning(
          format("The memory plan of {} is unsound: {}. It runs as written, so results "
                 "may be wrong, just as on a device.",
                 call.method, loaded.plan_fault()));
    }
    if (is_random_) {
      print_note(
          format("No inputs were given, so they are random (--seed {}).", seed_.value_or(0)));
    }
  }

  // The first round gives the outputs. With --repeat it is also the warm-up.
  void make_calls(Module& module, const std::vector<PlannedCall>& calls, RunReport& report,
                  std::string& method) const {
    Phase phase("running", (repeat_.value_or(0) + 1) * calls.size());
    for (size_t round = 0; round <= repeat_.value_or(0); ++round) {
      if (round == 1) report.latencies_ms.clear();
      for (const PlannedCall& call : calls) {
        Executable& executable = module.method(method = call.method);
        report.latencies_ms.push_back(milliseconds_of([&] {
          in_file(module.program().file_name, "", [&] { executable.start(call.inputs); });
          executable.finish();
        }));
        if (round == 0) report.calls.push_back(report_call(call, executable, report.calls.size()));
        phase.advance();
      }
    }
  }

  CallReport report_call(const PlannedCall& call, const Executable& executable,
                         size_t number) const {
    CallReport report{call.method, executable.outputs()};
    if (call.expected) report.check = check_outputs(*call.expected, report.outputs, tolerance_);
    if (!output_dir_.empty()) {
      write_npy_folder(format("{}/{}", output_dir_, number), "output", report.outputs);
    }
    return report;
  }

  // With the module and the source line, if a record or the export tells them.
  Error explained(const InstructionError& error, const InputFiles& files, const Program& program,
                  const std::string& method) const {
    if (!compiled_) {
      const std::optional<Record> record = files.record();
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

  std::vector<std::string> paths_;
  std::vector<std::string> arguments_;
  std::vector<std::string> folders_;
  std::string method_;
  std::string output_dir_;
  std::string trace_path_;
  std::string values_path_;
  std::string mode_ = "tuned";
  std::string format_ = "table";
  std::optional<size_t> seed_;
  std::optional<size_t> repeat_;
  std::optional<size_t> threads_;
  std::optional<size_t> max_steps_;
  Tolerance tolerance_;
  std::optional<compiler::Compiled> compiled_;  // For a .pt2, as are its sample inputs.
  std::optional<std::vector<Value>> samples_;
  bool is_random_ = false;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace etlens::cli
