// The files that a command reads, which none of its outputs may replace.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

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
  using Identity = std::pair<uint64_t, uint64_t>;

  static std::optional<Identity> identity_of(const std::string& path);

  std::set<Identity> files_;
};

}  // namespace etlens
