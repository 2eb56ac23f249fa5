#include <array>
#include <filesystem>

#include <etlens/core/error.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/file_kind.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/zip/zip.h>

namespace etlens {
namespace {

// Indexed by FileKind.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kKindNames = {{
    {"unknown", "a file of unknown kind"},
    {"etdump", "a trace (ETDump)"},
    {"etrecord", "a record (ETRecord)"},
    {"pte", "a program (.pte)"},
    {"ptd", "a file of weights (.ptd)"},
    {"bpte", "a bundled program (.bpte)"},
    {"pt2", "a PyTorch export (.pt2)"},
}};

constexpr std::string_view kExportFromPyTorch =
    "Export the PyTorch model with torch.export.export, and save it with torch.export.save";

std::optional<ForeignFile> recognize_foreign_archive(const ZipReader& archive) {
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(archive.entries(),
                               [&](const auto& entry) { return entry.first.ends_with(ending); });
  };
  if (has("/constants.pkl")) return {{"a TorchScript archive", kExportFromPyTorch}};
  if (has("/data.pkl")) return {{"a checkpoint that torch.save wrote", kExportFromPyTorch}};
  if (has("serialized_exported_program.json")) {
    return {{"an export from torch 2.7 or earlier", "Export it again with torch 2.8 or later"}};
  }
  return std::nullopt;
}

// Unknown for a file that is absent, unreadable or cut short.
FileKind kind_at(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return FileKind::Unknown;
  try {
    return kind_of(open_file(path));
  } catch (const Error&) {
    return FileKind::Unknown;
  }
}

}  // namespace

FileKind kind_of(const File& file) {
  if (is_pte(file.bytes)) return FileKind::Program;
  if (is_ptd(file.bytes)) return FileKind::Weights;
  if (is_bpte(file.bytes)) return FileKind::Bundle;
  if (is_etdump(file.bytes)) return FileKind::Trace;
  if (!is_zip(file.bytes)) return FileKind::Unknown;
  return in_file(file.name, kCopyOrExportAgain, [&] {
    ZipReader archive(file.bytes);
    if (is_etrecord(archive)) return FileKind::Record;
    return archive.enter_folder_of(kPt2Marker) ? FileKind::Export : FileKind::Unknown;
  });
}

std::string_view format_name(FileKind kind) { return kKindNames[static_cast<size_t>(kind)].first; }

std::string_view description_of(FileKind kind) {
  return kKindNames[static_cast<size_t>(kind)].second;
}

std::optional<ForeignFile> recognize_foreign(const File& file) {
  const Bytes& bytes = file.bytes;
  if (is_zip(bytes)) return recognize_foreign_archive(ZipReader(bytes));
  if (bytes.has_at(4, "PTMF"))
    return {{"a TorchScript model for PyTorch Mobile", kExportFromPyTorch}};
  if (bytes.has_at(4, "TFL3")) return {{"a TensorFlow Lite model", kExportFromPyTorch}};
  if (bytes.has_at(0, "GGUF")) return {{"a GGUF model", kExportFromPyTorch}};
  if (bytes.has_at(0, "version https://git-lfs")) {
    return {{"a Git LFS pointer", "Fetch the file itself with `git lfs pull`"}};
  }
  return std::nullopt;
}

void require_same_kind(const std::string& path, const std::string& replacement_path) {
  const FileKind kind = kind_at(path);
  if (kind == FileKind::Unknown || kind == kind_at(replacement_path)) return;
  throw Error(format("it is {}, which a file of another kind would replace", description_of(kind)),
              "Write to another file, or delete this one first", path);
}

}  // namespace etlens
