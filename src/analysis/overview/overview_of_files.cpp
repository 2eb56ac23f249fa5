#include <filesystem>

#include <etlens/analysis/doctor/doctor.h>
#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/core/error.h>
#include <etlens/formats/bpte/bpte.h>

namespace etlens {
namespace {

// Most files are called model.pte or the like, and then their folder says more.
std::string title_for(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path whole = std::filesystem::absolute(path, ignored).lexically_normal();
  const std::string stem = whole.stem().string();
  const std::string folder = whole.parent_path().filename().string();
  return (stem == "model" || stem == "run") && !folder.empty() ? folder : stem;
}

void add_sizes(Overview& overview, const CompareFiles& files) {
  if (!overview.program_bytes) return;
  try {
    overview.sizes = sizes_of(files.used(), files.sources().subject.record);
  } catch (const Error& error) {
    overview.notes.push_back(format("Sizes are left out: {}", error.what()));
  }
}

}  // namespace

Overview overview_of_files(const CompareFiles& files, const OverviewOptions& options) {
  Overview overview{overview_of(files.sources(), options)};
  overview.notes.insert(overview.notes.begin(), files.warnings().begin(), files.warnings().end());
  for (const InputFile& input : files.used()) {
    const File& file = input.file;
    if (overview.title.empty()) overview.title = title_for(file.name);
    overview.files.push_back({std::filesystem::path(file.name).filename().string(),
                              input.kind == FileKind::Unknown
                                  ? "values (debug buffer)"
                                  : std::string(description_of(input.kind)),
                              file.bytes.size()});
    const bool is_program = input.kind == FileKind::Program || input.kind == FileKind::Bundle;
    if (!is_program || overview.program_bytes) continue;
    overview.program_bytes = file.bytes.size();
    if (overview.verification) {
      verify_loading(input.kind == FileKind::Bundle ? read_bpte(file).program : file,
                     *overview.verification);
    }
  }
  if (!options.diagnoses) return overview;
  add_sizes(overview, files);
  overview.diagnosis = diagnose(overview, files.sources().subject, files.sources().exported);
  return overview;
}

}  // namespace etlens
