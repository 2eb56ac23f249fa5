// Loaded programs, and calls of their methods.
#include <mutex>

#include <etlens/analysis/inspect/method_attribution.h>
#include <etlens/analysis/output_check.h>
#include <etlens/api/input_files.h>
#include <etlens/api/load.h>
#include <etlens/api/recording.h>
#include <etlens/core/optional.h>
#include <etlens/formats/tree_spec_text.h>
#include <etlens/runtime/inputs.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

// NumPy has no bfloat16, so float32 stands for it.
void narrow_to_bfloat16(const Method& method, std::vector<Value>& inputs) {
  for (size_t i = 0; i < std::min(inputs.size(), method.inputs.size()); ++i) {
    const TensorSpec* spec = method.tensor(method.inputs[i]);
    const auto* given = std::get_if<Tensor>(&inputs[i]);
    if (spec != nullptr && spec->dtype == DType::BFloat16 && given != nullptr &&
        given->dtype == DType::Float32) {
      inputs[i] = conformed(inputs[i], method.values[method.inputs[i]]);
    }
  }
}

// A loaded program, and all that it was loaded from. Its calls take turns.
class Runner {
 public:
  Runner(const std::vector<FileSource>& sources, const std::string& mode, size_t threads,
         bool traces, bool logs_values)
      : files_(sources, {FileKind::Program, FileKind::Bundle, FileKind::Weights, FileKind::Record}),
        file_(files_.program_file()),
        recording_(traces ? std::make_unique<Recording>(logs_values) : nullptr),
        module_(load_program(file_), options_for(mode, threads), files_.weights()) {}

  const File& file() const { return file_; }
  const Program& program() const { return module_.program(); }

  // A folder's file gives way to a named one of its kind.
  std::vector<File> files() const {
    std::vector<File> all;
    for (const InputFile& input : files_.all()) {
      const auto wins = [&](const InputFile& other) {
        return other.kind == input.kind && input.is_from_folder && !other.is_from_folder;
      };
      if (input.kind == FileKind::Weights ||
          std::none_of(files_.all().begin(), files_.all().end(), wins)) {
        all.push_back(input.file);
      }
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
      in_file(file_.name, "", [&] {
        narrow_to_bfloat16(program().method(method), inputs);
        executable.start(inputs);
      });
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
  RunOptions options_for(const std::string& mode, size_t threads) const {
    RunOptions options = run_options_for(mode, threads);
    options.tracer = recording_ ? &recording_->tracer() : nullptr;
    return options;
  }

  InputFiles files_;
  File file_;
  std::unique_ptr<Recording> recording_;
  Module module_;
  std::mutex mutex_;
};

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
      .def(nb::init<const std::vector<FileSource>&, const std::string&, size_t, bool, bool>(),
           "sources"_a, "mode"_a, "threads"_a, "traces"_a, "logs_values"_a, WithoutGil())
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

  module.def(
      "output_problem",
      [](const nb::list& expected, const nb::list& actual, double rtol, double atol) {
        return check_outputs(values_from(expected), values_from(actual), {rtol, atol}).problem;
      },
      "expected"_a, "actual"_a, "rtol"_a, "atol"_a, "What differs, or nothing.");
}

}  // namespace etlens::python
