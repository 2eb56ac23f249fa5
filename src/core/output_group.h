// Outputs that belong together, such as a program and its weights.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <etlens/core/files_in_use.h>
#include <etlens/core/protected_inputs.h>

namespace etlens {

/// While it lives, each OutputFile that this thread commits waits for the group's `commit`. Without
/// that, they are all dropped. A group inside another leaves everything to the outer one.
class OutputGroup {
 public:
  /// An output that would replace one of `inputs` is refused.
  explicit OutputGroup(ProtectedInputs inputs = {});
  OutputGroup(const OutputGroup&) = delete;
  OutputGroup& operator=(const OutputGroup&) = delete;
  ~OutputGroup();

  /// With its parents. Those that it made are dropped with the files.
  void make_folder(const std::string& path);

  void commit();

 private:
  friend class OutputFile;

  void admit(const std::string& path, const std::string& target);

  OutputGroup* outermost_;
  ProtectedInputs inputs_;
  std::set<std::string> targets_;
  std::vector<Renaming> waiting_;
};

/// From now on, `check` may throw to keep a finished output from taking its name. It gets that
/// name, and the path at which the output waits. Call this once, before anything is written.
using ReplacementCheck = void (*)(const std::string& path, const std::string& replacement_path);
void check_outputs_with(ReplacementCheck check);

/// Whether an OutputFile has been opened on /dev/stdout, which then has no room for other text.
bool is_standard_output_taken();

}  // namespace etlens
