#include <etlens/core/error.h>
#include <etlens/core/os/files.h>
#include <etlens/core/protected_inputs.h>

namespace etlens {

std::optional<ProtectedInputs::Identity> ProtectedInputs::identity_of(const std::string& path) {
  const std::optional<os::FileStatus> status = os::status_of(path);
  return status && status->is_regular ? std::optional(status->identity) : std::nullopt;
}

void ProtectedInputs::add(const std::string& path) {
  if (const std::optional<Identity> file = identity_of(path)) files_.insert(*file);
}

bool ProtectedInputs::contains(const std::string& path) const {
  const std::optional<Identity> file = identity_of(path);
  return file && files_.contains(*file);
}

void ProtectedInputs::require_none_at(const std::string& output_path) const {
  if (contains(output_path)) {
    throw Error("it is an input of this command", "Write to another file", output_path);
  }
}

}  // namespace etlens
