// Sorts the files of a comparison into the build under test and its reference.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/api/input_files.h>

namespace etlens {

/// One call that a user describes.
struct GivenCall {
  std::string method;  // May be empty.
  std::string folder;  // If empty, `set` holds the inputs.
  InputSet set;
};

/// The input_<i>.npy and expected_<i>.npy of one call's folder.
InputSet read_input_set(const std::string& folder, std::string method = {});

class CompareFiles {
 public:
  struct Request {
    std::vector<FileSource> files;   // Of two traces or programs, the first is the reference.
    std::vector<FileSource> values;  // A debug buffer for each trace, or none.
    std::vector<GivenCall> calls;
    bool runs_programs = false;  // So a trace that came with a folder is passed over.
  };

  /// For `Outputs`, a program is enough, and is preferred to a trace that only came with a folder.
  enum class Needs { Comparison, Outputs, Anything };

  explicit CompareFiles(const Request& request, Needs needs = Needs::Comparison);
  CompareFiles(const CompareFiles&) = delete;
  CompareFiles& operator=(const CompareFiles&) = delete;

  /// It points into this object.
  const CompareSources& sources() const { return sources_; }

  /// The subject's files and the .pt2, the program first. A debug buffer is of no known kind.
  const std::vector<InputFile>& used() const { return used_; }

  /// Those of the subject, and then those of the reference if that is a build too.
  const std::vector<InputFiles>& builds() const { return builds_; }

  /// What was wrong with a file that could be done without.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Throws if writing to `output_path` would replace one of the files.
  void require_no_input_at(const std::string& output_path) const {
    files_.require_no_input_at(output_path);
  }

 private:
  void load_exported(Needs needs);
  void add_calls(const std::vector<GivenCall>& calls, bool reads_later);
  void list_used(const InputFiles& subject_files);

  InputFiles files_;
  LoadedBuild subject_;
  LoadedBuild reference_;
  std::optional<Bundle> bundle_;
  std::optional<Model> exported_;
  CompareSources sources_;
  std::vector<InputFiles> builds_;
  std::vector<InputFile> used_;
  std::vector<std::string> warnings_;
};

}  // namespace etlens
