#include <etlens/core/error.h>
#include <etlens/formats/read_checks.h>

namespace etlens {
namespace {

constexpr const char* kRemedyForTooNew =
    "Use a newer etlens, or make the file with ExecuTorch 1.6 and the torch that goes with it";

}  // namespace

void require_known_version(std::string_view what, uint64_t version, uint64_t newest) {
  if (version <= newest) return;
  throw Error(format("it is too new: it has version {} of {}, and etlens knows up to version {}",
                     version, what, newest),
              kRemedyForTooNew);
}

bool has_identifier_like(const Bytes& bytes, uint64_t offset, std::string_view identifier) {
  return bytes.contains(offset, 4) && bytes.has_at(offset, identifier.substr(0, 2)) &&
         bytes.text().substr(offset + 2, 2).find_first_not_of("0123456789") == std::string::npos;
}

void require_known_identifier(const Bytes& bytes, uint64_t offset, std::string_view newest,
                              std::string_view oldest) {
  if (!has_identifier_like(bytes, offset, newest)) return;
  const std::string_view found = bytes.text().substr(offset, newest.size());
  if (found > newest) {
    throw Error(format("it is too new: it has the format version {}, and etlens knows up to {}",
                       found, newest),
                kRemedyForTooNew);
  }
  if (found < (oldest.empty() ? newest : oldest)) {
    throw Error(format("it is too old: it has the format version {}, not {}", found, newest),
                "Make it again with ExecuTorch 0.7 or later");
  }
}

}  // namespace etlens
