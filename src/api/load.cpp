#include <etlens/api/load.h>
#include <etlens/core/suggestion.h>
#include <etlens/delegates/payload_backend.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/ptd/ptd_reader.h>
#include <etlens/formats/pte/pte_reader.h>

namespace etlens {

RunOptions with_built_in_backends(RunOptions options) {
  for (const auto& each : delegate_formats()) {
    if (!each->facts.can_run) continue;
    options.backends.try_emplace(std::string(each->facts.backend), make_backend(*each));
  }
  return options;
}

RunOptions run_options_for(std::string_view mode, size_t threads) {
  constexpr size_t kMaxThreads = 1024;
  const std::vector<std::string> modes = {"tuned", "faithful", "plain"};
  if (std::find(modes.begin(), modes.end(), mode) == modes.end()) {
    throw Error(format("there is no mode called {}", mode), offer_of_names(mode, modes));
  }
  require(threads <= kMaxThreads, "there can be at most {} threads", kMaxThreads);
  return with_built_in_backends({.mode = mode == "tuned" ? Mode::Tuned : Mode::Faithful,
                                 .kernels = mode == "plain" ? Kernels::Plain : Kernels::Tuned,
                                 .threads = threads});
}

Module load(const std::string& path, RunOptions options,
            const std::vector<std::string>& weight_paths) {
  const File file = open_file(path);
  std::vector<NamedData> weights;
  weights.reserve(weight_paths.size());
  for (const std::string& each : weight_paths) weights.push_back(read_ptd(open_file(each)));
  return Module(read_pte(is_bpte(file.bytes) ? read_bpte(file).program : file),
                with_built_in_backends(std::move(options)), weights);
}

}  // namespace etlens
