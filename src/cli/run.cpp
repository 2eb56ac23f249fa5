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
#include <etlens/program/shared_state.h>
#include <etlens/runtime/module.h>
#include <etlens/runtime/random_inputs.h>
#include <etlens/views/run_view.h>

namespace etlens::cli {
namespace {

struct PlannedCall {
  std::string method;
  std::vector<Value> inputs;
  std::optional<std::vector<Value>> expected;
  bool is_reported = true;  // Not if it only prepares the state for another method's test case.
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
            "  etlens run llm.pte --call prefill=io/0 --call decode=io/1\n"
            "  etlens run model.pte --repeat 50 --trace run.etdp\n"
            "  etlens run model.bpte --rtol 1e-3"};
  }

  void declare(Options& options) override {
    options.files(paths_, "A .pte, .bpte or .pt2, and perhaps its .ptd and its record");
    options.text("--method", "NAME", method_, "The method to call (default: forward)");
    options.texts("--input", "X", arguments_, "The next input: a .npy, a number or a list");
    options.texts("--inputs", "DIR", folders_, "One call, on DIR/input_<i>.npy; may be repeated");
    options.texts("--call", "METHOD=DIR", calls_, "One call of that method; may be repeated");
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
    InputFiles files(paths_, {FileKind::Program, FileKind::Bundle, FileKind::Export,
                              FileKind::Weights, FileKind::Record});
    check_usage();
    Program program = program_from(files);
    RunReport report{.mode = mode_};
    const std::vector<PlannedCall> calls = plan_calls(files, program, report);

    files.require_no_input_at(trace_path_);  // Now, though it is written only after the calls.
    OutputGroup outputs(files.protected_inputs());
    std::optional<TraceOutput> trace;
    if (!trace_path_.empty()) trace.emplace(trace_path_, values_path_);
    Module module(std::move(program), run_options(trace ? &trace->tracer() : nullptr),
                  files.weights());
    load_methods(module, calls, report);
    const auto save = [&] {
      if (trace) trace->save(module.fates_json());
      outputs.commit();
      if (!report.calls.empty()) remove_earlier_outputs(files.protected_inputs());
    };
    std::string method;
    try {
      make_calls(module, calls, report, method);
    } catch (const InstructionError& error) {
      save();
      throw explained(error, files, module.program(), method);
    }
    save();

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
    if (!arguments_.empty() && !(folders_.empty() && calls_.empty())) {
      throw Error(format("both --input and {} were given", calls_.empty() ? "--inputs" : "--call"),
                  "Use one or the other");
    }
  }

  Program program_from(const InputFiles& files) {
    const File* exported = files.preferred({FileKind::Program, FileKind::Bundle, FileKind::Export});
    if (exported == nullptr || kind_of(*exported) != FileKind::Export) {
      return load_program(files.program_file());
    }
    std::vector<Model> models = read_models(*exported);
    if (!method_.empty()) models[0].name = method_;
    compiled_ = compiler::compile(std::move(models), {.is_for_stock = false});
    return std::move(compiled_->program);
  }

  RunOptions run_options(tracer::Tracer* tracer) const {
    RunOptions options = run_options_for(mode_, threads_.value_or(0));
    options.tracer = tracer;
    options.max_steps = max_steps_.value_or(options.max_steps);
    return options;
  }

  std::vector<PlannedCall> bundled_calls(const InputFiles& files, const Program& program) const {
    std::vector<PlannedCall> calls;
    if (compiled_ || files.find(FileKind::Program) != nullptr) return calls;
    const bool shares_state = !shared_state_of(program).buffers.empty();
    for (TestSuite& suite : read_bpte(*files.find(FileKind::Bundle)).suites) {
      const bool is_chosen = method_.empty() || suite.method == method_;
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
  std::vector<PlannedCall> given_calls(InputFiles& files, const Program& program) const {
    const std::vector<FolderCall> from_folders = folder_calls(program, method_, folders_, calls_);
    protect_inputs_of(from_folders, files);
    std::vector<PlannedCall> calls;
    calls.reserve(from_folders.size());
    for (const FolderCall& call : from_folders) {
      calls.push_back({call.method->name, inputs_from_folder(*call.method, call.folder)});
    }
    if (arguments_.empty()) return calls;
    for (const std::string& argument : arguments_) files.protect(argument);
    const Method& method = choose_method(program, method_);
    return {{method.name, inputs_from_arguments(method, arguments_)}};
  }

  // Notes in `report` where the inputs come from.
  std::vector<PlannedCall> plan_calls(InputFiles& files, const Program& program,
                                      RunReport& report) const {
    report.inputs = "given";
    if (auto calls = given_calls(files, program); !calls.empty()) return calls;
    report.inputs = "bundle";
    if (auto calls = bundled_calls(files, program); !calls.empty()) return calls;
    const Method& method = choose_method(program, method_);
    report.inputs = method.inputs.empty() ? "none" : "example";
    if (method.inputs.empty()) return {{method.name}};
    if (compiled_ && !seed_) {
      const Model& model = compiled_->lowered[0];
      if (model.sample_inputs) return {{method.name, *model.sample_inputs}};
      if (!model.missing_example_reason.empty()) {
        throw Error("its example inputs cannot be read: " + model.missing_example_reason,
                    "Give inputs with --input or --inputs, or --seed 0 for random ones",
                    model.file_name);
      }
    }
    report.inputs = "random";
    report.seed = seed_.value_or(0);
    return {{method.name, random_inputs(method, *report.seed)}};
  }

  void load_methods(Module& module, const std::vector<PlannedCall>& calls,
                    RunReport& report) const {
    std::set<std::string> names;
    for (const PlannedCall& call : calls) {
      if (!names.insert(call.method).second) continue;
      const Phase phase("loading " + call.method);
      report.load_ms += milliseconds_of([&] { module.method(call.method); });
      const Executable& loaded = module.method(call.method);
      if (report.mode == "tuned" && loaded.mode() != Mode::Tuned) report.mode = "faithful";
      if (loaded.plan_fault().empty()) continue;
      print_warning(
          format("The memory plan of {} is unsound: {}. It runs as written, so results "
                 "may be wrong, just as on a device.",
                 call.method, loaded.plan_fault()));
    }
    if (report.seed) {
      print_note(format("No inputs were given, so they are random (--seed {}).", *report.seed));
    }
  }

  // The first round gives the outputs. With --repeat it is also the warm-up.
  void make_calls(Module& module, const std::vector<PlannedCall>& calls, RunReport& report,
                  std::string& method) {
    Phase phase("running", (repeat_.value_or(0) + 1) * calls.size());
    for (size_t round = 0; round <= repeat_.value_or(0); ++round) {
      if (round == 1) report.latencies_ms.clear();
      for (const PlannedCall& call : calls) {
        Executable& executable = module.method(method = call.method);
        report.latencies_ms.push_back(milliseconds_of([&] {
          in_file(module.program().file_name, "", [&] { executable.start(call.inputs); });
          executable.finish();
        }));
        if (round == 0 && call.is_reported)
          report.calls.push_back(report_call(call, executable, report.calls.size()));
        phase.advance();
      }
    }
  }

  CallReport report_call(const PlannedCall& call, const Executable& executable, size_t number) {
    CallReport report{call.method, executable.outputs()};
    if (call.expected)
      report.check =
          check_outputs(*call.expected, report.outputs, tolerance_, executable.mutated_inputs());
    if (!output_dir_.empty()) {
      const std::vector<std::string> paths =
          write_npy_folder(format("{}/{}", output_dir_, number), "output", report.outputs);
      written_paths_.insert(written_paths_.end(), paths.begin(), paths.end());
    }
    return report;
  }

  // They would be taken for this run's.
  void remove_earlier_outputs(ProtectedInputs kept) const {
    if (output_dir_.empty()) return;
    for (const std::string& path : written_paths_) kept.add(path);
    remove_other_npy_files(output_dir_, "output", kept);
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
  std::vector<std::string> calls_;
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
  std::optional<compiler::Compiled> compiled_;  // For a .pt2.
  std::vector<std::string> written_paths_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace etlens::cli
