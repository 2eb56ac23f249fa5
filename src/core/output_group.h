// Outputs that belong together, such as a program and its weights.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include <etlens/core/files_in_use.h>

namespace etlens {

/// While it lives, each OutputFile that this thread commits waits for the group's `commit`. Without
/// that, they are all dropped. A group inside another leaves everything to the outer one.
class OutputGroup {
 public:
  OutputGroup();
  OutputGroup(const OutputGroup&) = delete;
  OutputGroup& operator=(const OutputGroup&) = delete;
  ~OutputGroup();

  /// From now on, an output that is this file under any name is refused.
  void protect_input(const std::string& path);

  /// With its parents. Those that it made are dropped with the files.
  void make_folder(const std::string& path);

  void commit();

 private:
  friend class OutputFile;

  void admit(const std::string& path, const std::string& target);

  OutputGroup* outermost_;
  std::set<std::pair<dev_t, ino_t>> inputs_;
  std::set<std::string> targets_;
  std::vector<Renaming> waiting_;
};

/// Whether an OutputFile has been opened on /dev/stdout, which then has no room for other text.
bool is_standard_output_taken();

}  // namespace etlens
