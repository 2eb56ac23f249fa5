// Recognises files by their bytes, never by their names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <etlens/core/file.h>

namespace etlens {

enum class FileKind { Unknown, Trace, Record, Program, Weights, Bundle, Export };

/// Throws for a zip archive that is cut short, since what it was cannot be told.
FileKind kind_of(const File& file);

/// The format's short name: "etdump", "etrecord", "pte", "ptd", "bpte" or "pt2".
std::string_view format_name(FileKind kind);

/// For messages: "a trace (ETDump)".
std::string_view description_of(FileKind kind);

/// A file of another tool's that is often taken for one of ours.
struct ForeignFile {
  std::string_view description;  // "a TorchScript archive".
  std::string_view remedy;
};

/// For a file of unknown kind.
std::optional<ForeignFile> recognize_foreign(const File& file);

/// Throws if the file at `path` is of a kind that `kind_of` knows, and the output at
/// `replacement_path`, which is about to replace it, is of another.
void require_same_kind(const std::string& path, const std::string& replacement_path);

}  // namespace etlens
