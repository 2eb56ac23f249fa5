// Sorts the files of a comparison into the build under test and its reference, and loads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/api/build.h>
#include <etlens/api/input_files.h>

namespace etlens {

class CompareFiles {
 public:
  struct GivenCall {
    std::string method;  // May be empty.
    std::string folder;  // If empty, `set` holds the inputs.
    InputSet set;
  };

  struct Request {
    std::vector<FileSource> files;   // Of two traces, the first is the reference.
    std::vector<FileSource> values;  // A debug buffer for each trace, or none.
    std::vector<GivenCall> calls;
  };

  /// The same, as a command line gives it.
  struct Paths {
    std::vector<std::string> files;
    std::vector<std::string> values;
    std::vector<std::string> input_folders;
    std::vector<std::string> calls;  // Each is METHOD=DIR, or the name of one without inputs.

    Request request() const;
  };

  enum class Needs { Comparison, Anything };

  explicit CompareFiles(const Request& request, Needs needs = Needs::Comparison);
  CompareFiles(const CompareFiles&) = delete;
  CompareFiles& operator=(const CompareFiles&) = delete;

  /// It points into this object.
  const CompareSources& sources() const { return sources_; }

  /// The subject's files and the .pt2, the program first. A debug buffer is of no known kind.
  std::vector<InputFile> used() const;

  /// What was wrong with a file that could be done without.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Throws if writing to `output_path` would replace one of the files.
  void require_no_input_at(const std::string& output_path) const {
    files_.require_no_input_at(output_path);
  }

 private:
  struct LoadedBuild {
    std::optional<Trace> trace;
    std::optional<Record> record;
    std::optional<Program> program;

    Build view(std::vector<NamedData> weights) const;
  };

  void load_one_build();
  void load_two_builds();
  void load_exported();

  InputFiles files_;
  Needs needs_;
  LoadedBuild subject_;
  LoadedBuild reference_;
  std::optional<Bundle> bundle_;
  std::optional<Model> exported_;
  CompareSources sources_;
  std::vector<std::string> warnings_;
};

}  // namespace etlens
