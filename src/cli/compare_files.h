// Sorts the files of a comparison into the build under test and its reference, and loads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/compare/compare.h>
#include <etlens/cli/input_files.h>

namespace etlens::cli {

class CompareFiles {
 public:
  struct Paths {
    std::vector<std::string> files;          // Of two traces, the first is the reference.
    std::vector<std::string> values;         // A debug buffer for each trace, or none.
    std::vector<std::string> input_folders;  // One for each call.
  };

  enum class Needs { Comparison, Anything };

  explicit CompareFiles(const Paths& paths, Needs needs = Needs::Comparison);
  CompareFiles(const CompareFiles&) = delete;
  CompareFiles& operator=(const CompareFiles&) = delete;

  /// It points into this object.
  const CompareSources& sources() const { return sources_; }

  /// The subject's files and the .pt2, the program first. A debug buffer is of no known kind.
  std::vector<InputFile> used() const;

  /// Throws if writing to `output_path` would replace one of the files.
  void require_no_input_at(const std::string& output_path) const;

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
};

}  // namespace etlens::cli
