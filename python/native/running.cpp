// Loaded programs, and calls of their methods.
#include <mutex>

#include <etlens/analysis/inspect/attributor.h>
#include <etlens/api/load.h>
#include <etlens/api/recording.h>
#include <etlens/commands/call_inputs.h>
#include <etlens/commands/commands.h>
#include <etlens/core/optional.h>
#include <etlens/formats/tree_spec_text.h>
#include <etlens/views/program_view.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

// A loaded program, and all that it was loaded from. Its calls take turns.
class Runner {
 public:
  // Of the request, it takes the files and the options that concern loading.
  Runner(const commands::RunRequest& request, bool traces, bool logs_values)
      : files_(program_files(request.files)),
        file_(files_.program_file()),
        recording_(traces ? std::make_unique<Recording>(logs_values) : nullptr),
        module_(load(files_, options_for(request))) {}

  const File& file() const { return file_; }
  const Program& program() const { return module_.program(); }

  std::vector<File> files() const {
    std::vector<File> all;
    for (const InputFile& input : files_.all()) {
      if (!files_.is_overridden(input)) all.push_back(input.file);
    }
    return all;
  }

  nb::list run(const std::string& method, const nb::list& arguments, bool as_torch) {
    std::vector<Value> inputs = values_from(arguments);
    std::vector<Value> outputs;
    {
      const nb::gil_scoped_release unlocked;
      const std::lock_guard turn(mutex_);
      Executable& executable = module_.method(method);
      inputs = commands::with_bfloat16_inputs(std::move(inputs), executable.method());
      in_file(file_.name, "", [&] { executable.start(inputs); });
      try {
        executable.finish();
      } catch (const InstructionError& error) {
        const std::optional<Record> record = files_.record();
        throw with_origin(error, program(), method, pointer_to(record));
      }
      outputs = executable.outputs();
    }
    return objects_from(outputs, as_torch);
  }

  // What differs from the method's last call, or nothing.
  std::string test_problem(const std::string& method, const nb::list& expected, double rtol,
                           double atol) {
    const std::vector<Value> wanted = values_from(expected);
    const nb::gil_scoped_release unlocked;
    const std::lock_guard turn(mutex_);
    const Executable& executable = module_.method(method);
    return check_outputs(wanted, executable.outputs(), {rtol, atol}, executable.mutated_inputs())
        .problem;
  }

  std::string plan_fault(const std::string& method) {
    const std::lock_guard turn(mutex_);
    return module_.method(method).plan_fault();
  }

  std::pair<File, std::optional<File>> trace() {
    if (!recording_) throw Error("the program is not being traced", "Load it with trace=True");
    const std::lock_guard turn(mutex_);
    return {recording_->dump(module_.fates_json()), recording_->values()};
  }

 private:
  RunOptions options_for(const commands::RunRequest& request) const {
    RunOptions options = run_options_for(request.mode, request.threads, request.max_steps);
    options.tracer = recording_ ? &recording_->tracer() : nullptr;
    return options;
  }

  InputFiles files_;
  File file_;
  std::unique_ptr<Recording> recording_;
  Module module_;
  std::mutex mutex_;
};

std::string listing_of(const std::vector<FileSource>& sources, bool with_memory) {
  const LoadedBuild build = program_files(sources).load("", nullptr);
  return program_text(shown_program(build.program.value(), pointer_to(build.record)), with_memory,
                      {});
}

std::optional<std::string> json_of(const std::optional<TreeSpec>& tree) {
  return tree ? std::optional(tree_spec_json(*tree)) : std::nullopt;
}

// A training program's tree has only the loss, so its outputs stay flat.
std::optional<std::string> output_tree_of(const Method& method) {
  const bool is_partial =
      method.output_tree && method.output_tree->leaf_count() < method.user_outputs().size();
  return is_partial ? std::nullopt : json_of(method.output_tree);
}

std::vector<std::optional<std::string>> input_dtypes(const Method& method) {
  std::vector<std::optional<std::string>> dtypes;
  for (const ValueId id : method.inputs) {
    dtypes.emplace_back();
    if (const TensorSpec* tensor = method.tensor(id)) dtypes.back() = name_of(tensor->dtype);
  }
  return dtypes;
}

}  // namespace

void bind_running(nb::module_& module) {
  nb::class_<Method>(module, "Method")
      .def_ro("name", &Method::name)
      .def_ro("arena_sizes", &Method::arena_sizes)
      .def_prop_ro("input_tree", [](const Method& method) { return json_of(method.input_tree); })
      .def_prop_ro("output_tree", &output_tree_of)
      .def_prop_ro("input_dtypes", &input_dtypes)
      .def_prop_ro("instructions", [](const Method& method) { return method.instructions.size(); });

  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const commands::RunRequest&, bool, bool>(), "request"_a, "traces"_a,
           "logs_values"_a, WithoutGil())
      .def_prop_ro("file", &Runner::file)
      .def("files", &Runner::files)
      .def(
          "methods",
          [](const Runner& runner) {
            std::vector<const Method*> methods;
            for (const Method& method : runner.program().methods) methods.push_back(&method);
            return methods;
          },
          nb::rv_policy::reference_internal)
      .def("run", &Runner::run, "method"_a, "inputs"_a, "as_torch"_a)
      .def("test_problem", &Runner::test_problem, "method"_a, "expected"_a, "rtol"_a, "atol"_a)
      .def("plan_fault", &Runner::plan_fault, "method"_a, WithoutGil())
      .def("trace", &Runner::trace, WithoutGil());

  module.def("listing", &listing_of, "sources"_a, "with_memory"_a, WithoutGil());
  module.def(
      "output_problem",
      [](const nb::list& expected, const nb::list& actual, double rtol, double atol) {
        return check_outputs(values_from(expected), values_from(actual), {rtol, atol}).problem;
      },
      "expected"_a, "actual"_a, "rtol"_a, "atol"_a, "What differs, or nothing.");
}

}  // namespace etlens::python
