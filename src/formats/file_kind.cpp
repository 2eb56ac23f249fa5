#include <array>

#include <etlens/core/error.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/file_kind.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/formats/ptd/ptd_reader.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/remedies.h>
#include <etlens/formats/zip/zip_reader.h>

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
    return std::any_of(archive.entries().begin(), archive.entries().end(),
                       [&](const auto& entry) { return entry.first.ends_with(ending); });
  };
  if (has("/constants.pkl")) return {{"a TorchScript archive", kExportFromPyTorch}};
  if (has("/data.pkl")) return {{"a checkpoint that torch.save wrote", kExportFromPyTorch}};
  if (has("serialized_exported_program.json")) {
    return {{"an export from torch 2.7 or earlier", "Export it again with torch 2.8 or later"}};
  }
  return std::nullopt;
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

}  // namespace etlens
