#include <etlens/api/load.h>
#include <etlens/core/suggestion.h>
#include <etlens/delegates/payload_backend.h>
#include <etlens/delegates/registry.h>

namespace etlens {

RunOptions with_built_in_backends(RunOptions options) {
  for (const auto& each : delegate_formats()) {
    if (!each->facts.can_run) continue;
    options.backends.try_emplace(std::string(each->facts.backend), make_backend(*each));
  }
  return options;
}

RunOptions run_options_for(std::string_view mode, std::optional<size_t> threads,
                           std::optional<size_t> max_steps) {
  const std::vector<std::string> modes = {"tuned", "faithful", "plain"};
  if (std::find(modes.begin(), modes.end(), mode) == modes.end()) {
    throw Error(format("there is no mode called {}", mode), offer_of_names(mode, modes));
  }
  require(threads.value_or(0) <= kMostThreads, "there can be at most {} threads", kMostThreads);
  return with_built_in_backends({.mode = mode == "tuned" ? Mode::Tuned : Mode::Faithful,
                                 .kernels = mode == "plain" ? Kernels::Plain : Kernels::Tuned,
                                 .threads = threads.value_or(0),
                                 .max_steps = max_steps.value_or(RunOptions().max_steps)});
}

Module load(const std::string& path, RunOptions options,
            const std::vector<std::string>& weight_paths) {
  std::vector<FileSource> sources{path};
  sources.insert(sources.end(), weight_paths.begin(), weight_paths.end());
  return load(program_files(sources), std::move(options));
}

Module load(const InputFiles& files, RunOptions options) {
  Program program = load_program(files.program_file());
  return Module(std::move(program), with_built_in_backends(std::move(options)), files.weights());
}

}  // namespace etlens
