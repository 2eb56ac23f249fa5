// Runs a program on ExecuTorch's own runtime, with whichever backends that was built with, and
// traces it with etlens's tracer.
#include <cstdio>

#include <CLI/CLI.hpp>
#include <executorch/extension/module/module.h>

#include <etlens/core/error.h>
#include <etlens/core/os/machine.h>
#include <etlens/formats/etdump/etdump_writer.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/trace_labels.h>

#include "executorch_tracer.h"
#include "runner_values.h"
#include "serve.h"

namespace etlens {
namespace {

namespace et = executorch::runtime;

struct RunnerOptions {
  std::string program;
  std::vector<std::string> weights;
  std::string method = "forward";
  std::vector<std::string> inputs;
  std::string trace;
  std::string values;
  std::string output_dir;
  size_t repeat = 1;
  size_t buffer_bytes = size_t{256} << 20;
  std::optional<size_t> values_bytes;
  bool is_ring = false;
};

void declare_options(CLI::App& app, RunnerOptions& options) {
  app.add_option("PROGRAM", options.program, "A .pte")->required()->check(CLI::ExistingFile);
  app.add_option("--weights", options.weights, "A .ptd")->allow_extra_args(false);
  app.add_option("--method", options.method, "The method to call")->capture_default_str();
  app.add_option("--input", options.inputs, "A .npy, once for each input")->allow_extra_args(false);
  app.add_option("--trace", options.trace, "The ETDump to write")->required();
  app.add_option("--values", options.values, "Also log inputs and results, into this file");
  app.add_option("--output-dir", options.output_dir, "Write each call's outputs to DIR/<call>/");
  app.add_option("--repeat", options.repeat, "How many calls to make");
  app.add_option("--buffer-bytes", options.buffer_bytes, "The size of the tracer's buffer");
  app.add_option("--values-bytes", options.values_bytes,
                 "Drop the values that do not fit in this size");
  app.add_flag("--ring", options.is_ring, "When the tracer's buffer is full, keep the newest runs");
}

et::Error make_calls(const RunnerOptions& options, executorch::extension::Module& module,
                     ExecuTorchTracer& tracer) {
  const et::MethodMeta meta = module.method_meta(options.method).get();
  for (size_t call = 0; call < options.repeat; ++call) {
    const RunnerInputs inputs(meta, options.inputs);  // Anew, as a method may change its inputs.
    for (const et::EValue& input : inputs.values()) {
      (void)(options.values.empty() ? tracer.log_input_shape(input) : tracer.log_input(input));
    }
    const auto outputs = module.execute(options.method, inputs.values());
    if (!outputs.ok()) return outputs.error();
    if (!options.output_dir.empty()) {
      std::vector<Value> values;
      for (const et::EValue& output : *outputs) values.push_back(from_evalue(output));
      write_npy_folder(format("{}/{}", options.output_dir, call), "output", values);
    }
  }
  return et::Error::Ok;
}

void trace_program(const RunnerOptions& options) {
  const auto buffer = allocate_zeroed(options.buffer_bytes);
  ExecuTorchTracer tracer(buffer.get(), options.buffer_bytes,
                          options.is_ring ? tracer::Storage::Ring : tracer::Storage::KeepOldest);
  tracer.core().set_method_name(options.method.c_str());
  const std::string labels = labels_json(
      labels_of(format("executorch {}", kExecuTorchVersion), os::host_name(), options.program));
  tracer.core().set_extra_json(labels.c_str());
  std::optional<ValuesFile> values;
  if (!options.values.empty()) {
    tracer.set_data_sink(&values.emplace(options.values, options.values_bytes));
    tracer.set_event_tracer_debug_level(et::EventTracerDebugLogLevel::kIntermediateOutputs);
  }

  executorch::extension::Module module(options.program, options.weights);
  if (const et::Error error = module.load_method(options.method, nullptr, &tracer);
      error != et::Error::Ok) {
    throw Error(format("ExecuTorch cannot load its method {} (error 0x{:x})", options.method,
                       static_cast<int>(error)),
                "`etlens show` lists its methods, and the operators and backends that they need",
                options.program);
  }
  const et::Error outcome = make_calls(options, module, tracer);

  if (values) values->commit();
  write_etdump(tracer.core(), options.trace);
  for (const std::string& warning : describe(losses_of(tracer.core()))) {
    std::fprintf(stderr, "warning: %s\n", warning.c_str());
  }
  if (outcome != et::Error::Ok) {
    throw Error(format("the call failed with ExecuTorch's error 0x{:x}", static_cast<int>(outcome)),
                "The trace shows how far it got", options.program);
  }
}

}  // namespace
}  // namespace etlens

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "--serve") {
    etlens::serve(argv[2]);
    return 0;
  }
  CLI::App app("Traces a program on ExecuTorch's own runtime.");
  app.footer("As etlens's --runner, it is started with --serve FOLDER.");
  etlens::RunnerOptions options;
  etlens::declare_options(app, options);
  try {
    app.parse(argc, argv);
    etlens::trace_program(options);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 2;
  }
}
