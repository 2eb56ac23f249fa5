#include <filesystem>
#include <map>

#include <etlens/core/error.h>
#include <etlens/core/output_group.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/formats/npy/npy_folder.h>

namespace etlens {
namespace {

std::map<size_t, std::string> numbered_npy_paths(const std::string& folder, std::string_view stem) {
  constexpr int64_t kMaxValues = 100'000;
  const std::string prefix = format("{}_", stem);
  std::error_code problem;
  std::map<size_t, std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    const std::string name = entry.path().stem().string();
    if (entry.path().extension() != ".npy" || !name.starts_with(prefix)) continue;
    const int64_t index = parse_integer(std::string_view(name).substr(prefix.size())).value_or(-1);
    if (index >= 0 && index < kMaxValues) paths[index] = entry.path().string();
  }
  if (problem) {
    throw Error("cannot list it: " + problem.message(),
                format("Pass a folder that holds {}0.npy and so on", prefix), folder);
  }
  return paths;
}

}  // namespace

std::vector<Value> read_npy_folder(const std::string& folder, std::string_view stem) {
  std::vector<Value> values;
  for (const auto& [index, path] : numbered_npy_paths(folder, stem)) {
    values.resize(index + 1);
    values[index] = read_npy(open_file(path));
  }
  return values;
}

std::vector<std::string> test_case_paths(const std::vector<std::string>& folders) {
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const std::string_view stem : {"input", "expected"}) {
      for (auto& entry : numbered_npy_paths(folder, stem)) paths.push_back(std::move(entry.second));
    }
  }
  return paths;
}

void write_npy_folder(const std::string& folder, std::string_view stem,
                      const std::vector<Value>& values) {
  OutputGroup outputs;
  outputs.make_folder(folder);
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<Tensor> tensor = as_tensor(values[i]);
    if (!tensor) continue;
    OutputFile file(format("{}/{}_{}.npy", folder, stem, i));
    write_npy(*tensor, file);
    file.commit();
  }
  outputs.commit();
}

}  // namespace etlens
