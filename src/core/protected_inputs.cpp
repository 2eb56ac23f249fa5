#include <etlens/core/error.h>
#include <etlens/core/protected_inputs.h>

namespace etlens {
namespace {

std::optional<os::FileIdentity> regular_file_at(const std::string& path) {
  const std::optional<os::FileStatus> status = os::status_of(path);
  return status && status->is_regular ? std::optional(status->identity) : std::nullopt;
}

}  // namespace

void ProtectedInputs::add(const std::string& path) {
  if (const auto file = regular_file_at(path)) files_.insert(*file);
}

bool ProtectedInputs::contains(const std::string& path) const {
  const auto file = regular_file_at(path);
  return file && files_.contains(*file);
}

void ProtectedInputs::require_none_at(const std::string& output_path) const {
  if (contains(output_path)) {
    throw Error("it is an input of this command", "Write to another file", output_path);
  }
}

}  // namespace etlens
