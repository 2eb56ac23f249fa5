#include <array>

#include <etlens/core/error.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/etrecord/record_entries.h>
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

}  // namespace

FileKind kind_of(const File& file) {
  if (is_pte(file.bytes)) return FileKind::Program;
  if (is_ptd(file.bytes)) return FileKind::Weights;
  if (is_bpte(file.bytes)) return FileKind::Bundle;
  if (is_etdump(file.bytes)) return FileKind::Trace;
  if (!is_zip(file.bytes)) return FileKind::Unknown;
  return in_file(file.name, kCopyOrExportAgain, [&] {
    ZipReader archive(file.bytes);
    if (archive.enter_folder_of(record_entries::kMarker)) return FileKind::Record;
    return archive.enter_folder_of(kPt2Marker) ? FileKind::Export : FileKind::Unknown;
  });
}

std::string_view format_name(FileKind kind) { return kKindNames[static_cast<size_t>(kind)].first; }

std::string_view description_of(FileKind kind) {
  return kKindNames[static_cast<size_t>(kind)].second;
}

}  // namespace etlens
