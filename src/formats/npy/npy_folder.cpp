#include <filesystem>

#include <etlens/core/error.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/formats/npy/npy_folder.h>

namespace etlens {

std::vector<Value> read_npy_folder(const std::string& folder, std::string_view stem) {
  constexpr int64_t kMaxValues = 100'000;
  const std::string prefix = format("{}_", stem);
  std::error_code problem;
  std::vector<Value> values;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    const std::string name = entry.path().stem().string();
    if (entry.path().extension() != ".npy" || !name.starts_with(prefix)) continue;
    const int64_t index = parse_integer(std::string_view(name).substr(prefix.size())).value_or(-1);
    if (index < 0 || index >= kMaxValues) continue;
    values.resize(std::max<size_t>(values.size(), index + 1));
    values[index] = read_npy(open_file(entry.path().string()));
  }
  if (problem) {
    throw Error("cannot list it: " + problem.message(),
                format("Pass a folder that holds {}0.npy and so on", prefix), folder);
  }
  return values;
}

void write_npy_folder(const std::string& folder, std::string_view stem,
                      const std::vector<Value>& values) {
  std::error_code ignored;  // Writing the first file says what is wrong.
  std::filesystem::create_directories(folder, ignored);
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<Tensor> tensor = as_tensor(values[i]);
    if (!tensor) continue;
    OutputFile file(format("{}/{}_{}.npy", folder, stem, i));
    write_npy(*tensor, file);
    file.commit();
  }
}

}  // namespace etlens
