// The files on a command line: in any order, known by their bytes, with folders opened.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/file_kind.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens::cli {

struct InputFile {
  File file;
  FileKind kind = FileKind::Unknown;
  bool is_from_folder = false;
};

class InputFiles {
 public:
  /// A file that is named must be of an `accepted` kind. In a folder, others are passed over.
  InputFiles(const std::vector<std::string>& paths, std::initializer_list<FileKind> accepted);

  const std::vector<InputFile>& all() const { return files_; }

  /// Null if there is none. A file that was named wins over a folder's; two equals are an error.
  const File* find(FileKind kind) const;

  /// The first of these kinds that was named, or else the first that a folder has. May be null.
  const File* preferred(std::initializer_list<FileKind> kinds) const;

  std::optional<Record> record() const;

  /// A .pte, or else the one inside a .bpte. Throws if there is neither.
  File program_file() const;

  /// From a .pte, or else a .bpte. It has been checked to be well formed.
  std::optional<Program> program() const;

  /// The contents of every .ptd.
  std::vector<NamedData> weights() const;

  /// As `load_trace` gives it, with a warning for a bad buffer.
  Trace trace(const std::string& values_path) const;

  /// Throws an error that says what the command lacks, and what it was given instead.
  [[noreturn]] void fail_for_lack_of(FileKind kind) const;

  /// Throws if writing to `output_path` would replace one of the files.
  void require_no_input_at(const std::string& output_path) const;

 private:
  void add_folder(const std::string& path, std::initializer_list<FileKind> accepted);

  std::vector<std::string> paths_;
  std::vector<InputFile> files_;
};

/// What to do about a debug buffer that nobody named, and that does not fit the trace beside it.
enum class OnBadBuffer { Warn, Fail };

/// With its debug buffer: `values_path`, or else `<trace stem>.bin` if that exists.
Trace load_trace(const File& file, const std::string& values_path, OnBadBuffer on_bad_buffer);

/// Reads a .pte, and checks that it is well formed.
Program load_program(const File& file);

}  // namespace etlens::cli
