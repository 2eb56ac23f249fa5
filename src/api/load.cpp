#include <etlens/api/load.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/ptd/ptd_reader.h>
#include <etlens/formats/pte/pte_reader.h>

namespace etlens {

Module load(const std::string& path, RunOptions options,
            const std::vector<std::string>& weight_paths) {
  const File file = open_file(path);
  std::vector<NamedData> weights;
  weights.reserve(weight_paths.size());
  for (const std::string& each : weight_paths) weights.push_back(read_ptd(open_file(each)));
  return Module(read_pte(is_bpte(file.bytes) ? read_bpte(file).program : file), std::move(options),
                weights);
}

}  // namespace etlens
