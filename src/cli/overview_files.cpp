#include <filesystem>

#include <etlens/cli/overview_files.h>

namespace etlens::cli {
namespace {

// Most files are called model.pte or the like, and then their folder says more.
std::string title_for(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored).lexically_normal();
  const std::string stem = whole.stem().string();
  const std::string folder = whole.parent_path().filename().string();
  return (stem == "model" || stem == "run") && !folder.empty() ? folder : stem;
}

}  // namespace

void OverviewFiles::declare(Options& options) {
  options.files(paths_.files,
                "Any of a .pt2, a program, a record and a trace; or a folder of them");
  options.texts("--values", "FILE", paths_.values, "The debug buffer (default: <trace stem>.bin)");
  options.texts("--inputs", "DIR", paths_.input_folders,
                "What a call ran on, from DIR/input_<i>.npy; once for each call");
  options.text("--method", "NAME", method_, "Show only this method");
  options.choice("--source-unit", {"ns", "us", "ms", "s", "cycles"}, source_unit_,
                 "What the device's clock counts (default: what the trace says, or ns)");
}

Overview OverviewFiles::read(const std::vector<std::string>& output_paths,
                             bool keeps_all_calls) const {
  const CompareFiles files(paths_, CompareFiles::Needs::Anything);
  for (const std::string& path : output_paths) files.require_no_input_at(path);
  Overview overview =
      overview_of(files.sources(), {method_, time_unit_named(source_unit_), keeps_all_calls});
  for (const InputFile& input : files.used()) {
    const File& file = input.file;
    if (overview.title.empty()) overview.title = title_for(file.name);
    overview.files.push_back({std::filesystem::path(file.name).filename().string(),
                              input.kind == FileKind::Unknown
                                  ? "values (debug buffer)"
                                  : std::string(description_of(input.kind)),
                              file.bytes.size()});
    const bool is_program = input.kind == FileKind::Program || input.kind == FileKind::Bundle;
    if (is_program && !overview.program_bytes) overview.program_bytes = file.bytes.size();
  }
  return overview;
}

}  // namespace etlens::cli
