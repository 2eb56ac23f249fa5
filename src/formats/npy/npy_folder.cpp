#include <algorithm>
#include <filesystem>
#include <map>

#include <etlens/core/error.h>
#include <etlens/core/os/files.h>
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
    if (index >= 0 && index < kMaxValues) paths[index] = entry.path().generic_string();
  }
  if (problem) {
    throw Error("cannot list it: " + problem.message(),
                format("Pass a folder that holds {}0.npy and so on", prefix), folder);
  }
  return paths;
}

constexpr const char* kCallLayout =
    "Pass a folder with a folder for each call, as in DIR/0/input_0.npy";

// Shorter names come first, so that 2 is before 10 whether or not they are padded with zeros.
std::vector<std::string> visible_subfolders(const std::string& folder) {
  std::error_code problem;
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    const std::string name = entry.path().filename().string();
    const bool is_hidden = name.starts_with('.') || name.starts_with("__");  // As __MACOSX is.
    std::error_code ignored;
    if (!is_hidden && entry.is_directory(ignored)) paths.push_back(entry.path().generic_string());
  }
  if (problem) throw Error("cannot list it: " + problem.message(), kCallLayout, folder);
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return paths;
}

bool lacks_input_files(const std::string& folder) {
  return numbered_npy_paths(folder, "input").empty();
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

std::vector<std::string> test_case_paths(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string_view stem : {"input", "expected"}) {
    for (auto& entry : numbered_npy_paths(folder, stem)) paths.push_back(std::move(entry.second));
  }
  return paths;
}

std::vector<std::string> call_folders(const std::string& folder) {
  std::vector<std::string> calls = visible_subfolders(folder);
  if (!lacks_input_files(folder)) {
    std::erase_if(calls, lacks_input_files);
    calls.insert(calls.begin(), folder);
  }
  if (calls.empty()) throw Error("it holds no inputs", kCallLayout, folder);
  if (const auto empty = std::ranges::find_if(calls, lacks_input_files); empty != calls.end()) {
    throw Error(format("it holds no inputs, although each folder in {} is one call", folder),
                "Save that call's input_0.npy and so on there, or move the folder away", *empty);
  }
  return calls;
}

std::vector<std::string> write_npy_folder(const std::string& folder, std::string_view stem,
                                          const std::vector<Value>& values) {
  OutputGroup outputs;
  outputs.make_folder(folder);
  std::vector<std::string> paths;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<Tensor> tensor = as_tensor(values[i]);
    if (!tensor) continue;
    OutputFile file(paths.emplace_back(format("{}/{}_{}.npy", folder, stem, i)));
    write_npy(*tensor, file);
    file.commit();
  }
  outputs.commit();
  return paths;
}

void remove_other_npy_files(const std::string& root, std::string_view stem,
                            const ProtectedInputs& kept) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::vector<fs::path> folders;
  for (const auto& entry : fs::directory_iterator(root, ignored)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_directory(ignored) && !os::is_link(entry.path().string()) &&
        name == std::to_string(std::max<int64_t>(parse_integer(name).value_or(0), 0))) {
      folders.push_back(entry.path());
    }
  }
  for (const fs::path& folder : folders) {
    bool has_removed = false;
    for (const auto& entry : numbered_npy_paths(folder.string(), stem)) {
      const std::string path = (folder / format("{}_{}.npy", stem, entry.first)).generic_string();
      if (kept.contains(path) || !fs::is_regular_file(path, ignored)) continue;
      std::error_code problem;
      has_removed |= fs::remove(path, problem);
      if (problem) {
        throw Error("an earlier run left it, and it cannot be removed: " + problem.message(),
                    "Remove it, or write to another folder", path);
      }
    }
    if (has_removed) fs::remove(folder, ignored);  // Fails unless it is empty.
  }
}

}  // namespace etlens
