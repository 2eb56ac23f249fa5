// The files that a user gives: in any order, known by their bytes, with folders opened.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <etlens/core/protected_inputs.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/formats/file_kind.h>
#include <etlens/program/bundle.h>
#include <etlens/program/program.h>
#include <etlens/trace/trace.h>

namespace etlens {

/// The path of a file or a folder, or a file that is in memory.
using FileSource = std::variant<std::string, File>;

bool is_folder(const FileSource& source);
const std::string& name_of_source(const FileSource& source);
File open_source(const FileSource& source);

/// Where a trace's debug buffer is looked for.
std::string buffer_path_beside(const std::string& trace_path);

/// Takes a problem that work can go on without. Where it is null, the problem is thrown.
using Warn = std::function<void(std::string_view message)>;

struct InputFile {
  File file;
  FileKind kind = FileKind::Unknown;
  bool is_from_folder = false;
};

/// The files of one build. Any of them may be missing.
struct Build {
  const Record* record = nullptr;
  const Trace* trace = nullptr;
  const Program* program = nullptr;
  std::vector<NamedData> weights;  // The contents of .ptd files.
};

/// The inputs of one call, flattened.
struct InputSet {
  std::string name;  // For messages: a folder, or "the record".
  std::vector<Value> inputs;
  std::vector<Value> expected_outputs;  // May be empty.
  std::string method;                   // Empty if any that can take them may.
  std::optional<size_t> position;       // Among the user's sets. `compare` numbers them.
  size_t suite = SIZE_MAX;              // For a test case, which of its bundle's suites holds it.
  /// It holds no values yet, and `name` is its folder. Only a comparison of outputs takes that.
  bool is_unread = false;
};

/// The subject's own record is the reference, unless one of the other two is given.
struct CompareSources {
  Build subject;
  std::optional<Build> reference;   // A trace, which may share the record; or a program.
  const Model* exported = nullptr;  // From a .pt2.
  bool needs_reference = false;     // So it is an error if no call can be held against either.
  /// The user's word for what the calls ran on. Those of a record or bundle are only tried.
  std::vector<InputSet> inputs;
  const Bundle* bundle = nullptr;
};

/// Owns what a `Build` points to.
struct LoadedBuild {
  std::optional<Trace> trace;
  std::optional<Program> program;
  std::optional<Record> record;
  std::vector<NamedData> weights;

  Build view() const;
};

class InputFiles {
 public:
  /// A file that is named must be of an `accepted` kind. In a folder, others are passed over.
  InputFiles(const std::vector<FileSource>& sources, std::initializer_list<FileKind> accepted);
  InputFiles(const std::vector<std::string>& paths, std::initializer_list<FileKind> accepted)
      : InputFiles(std::vector<FileSource>(paths.begin(), paths.end()), accepted) {}

  const std::vector<InputFile>& all() const { return files_; }

  /// Some of `all`, as the files of one build. A null is passed over.
  InputFiles subset(const std::vector<const InputFile*>& inputs) const;

  /// Whether a file of this kind was named by itself, and did not just come with a folder.
  bool is_named(FileKind kind) const;

  /// Whether it came with a folder, and one of its kind was named. All .ptd files count, though.
  bool is_overridden(const InputFile& input) const;

  /// Null if there is none. A file that was named wins over a folder's; two equals are an error.
  const File* find(FileKind kind) const;

  /// The first of these kinds that was named, or else the first that a folder has. May be null.
  const File* preferred(std::initializer_list<FileKind> kinds) const;

  std::optional<Record> record() const;

  /// A .pte, or else the one inside a .bpte. Throws if there is neither.
  File program_file() const;

  /// From a .pte, or else a .bpte. It has been checked to be well formed, and to fit each .ptd.
  std::optional<Program> program() const;

  /// As `load_weights` gives them.
  std::vector<NamedData> weights(const Program* program = nullptr) const;

  /// With its debug buffer: `values`, or for an empty path `<trace stem>.bin` if that exists. One
  /// that nobody named, and that does not fit, goes to `warn`.
  Trace trace(const FileSource& values, const Warn& warn) const;

  /// Whichever of those four there are.
  LoadedBuild load(const FileSource& values, const Warn& warn) const;

  /// Throws an error that says what the command lacks, and what it was given instead.
  [[noreturn]] void fail_for_lack_of(FileKind kind) const;

  /// For a file that the command reads beside these.
  void protect(const std::string& path) { protected_.add(path); }
  void protect_test_case(const std::string& folder);  // Does nothing for an empty path.
  const ProtectedInputs& protected_inputs() const { return protected_; }

  /// Throws if writing to `output_path` would replace an input.
  void require_no_input_at(const std::string& output_path) const {
    protected_.require_none_at(output_path);
  }

  /// The same, but a .pte may replace itself.
  void require_no_input_but_program_at(const std::string& output_path) const;

 private:
  void add_folder(const std::string& path, std::initializer_list<FileKind> accepted);

  std::vector<std::string> paths_;
  std::vector<InputFile> files_;
  ProtectedInputs protected_;
};

/// A .pte or a .bpte, its record and its .ptd files.
InputFiles program_files(const std::vector<FileSource>& sources);

/// The contents of every .ptd among `files`. Throws if two have a key in common, as the stock
/// runtime does, or if one does not fit `program`, which may be null.
std::vector<NamedData> load_weights(const std::vector<InputFile>& files, const Program* program);

/// Reads a .pte, and checks that it is well formed.
Program load_program(const File& file);

}  // namespace etlens
