// The files that a command reads, which none of its outputs may replace.
#pragma once

#include <set>
#include <string>

#include <etlens/core/os/files.h>

namespace etlens {

class ProtectedInputs {
 public:
  /// Does nothing if there is no such file.
  void add(const std::string& path);

  /// Under any name.
  bool contains(const std::string& path) const;

  /// Throws if `output_path` is one of them.
  void require_none_at(const std::string& output_path) const;

 private:
  std::set<os::FileIdentity> files_;
};

}  // namespace etlens
