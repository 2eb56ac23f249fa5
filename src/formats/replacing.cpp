#include <filesystem>

#include <etlens/core/error.h>
#include <etlens/formats/file_kind.h>
#include <etlens/formats/replacing.h>

namespace etlens {
namespace {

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

void require_same_kind(const std::string& path, const std::string& replacement_path) {
  const FileKind kind = kind_at(path);
  if (kind == FileKind::Unknown || kind == kind_at(replacement_path)) return;
  throw Error(format("it is {}, which a file of another kind would replace", description_of(kind)),
              "Write to another file, or delete this one first", path);
}

}  // namespace etlens
