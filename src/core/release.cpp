#include <algorithm>
#include <vector>

#include <etlens/core/error.h>
#include <etlens/core/release.h>

namespace etlens {

std::string to_string(Release release) {
  return format("{}.{}", release.major_version, release.minor_version);
}

Release parse_release(std::string_view text) {
  const std::string remedy = format("Give a release from {} to {}, such as 1.2",
                                    to_string(kOldestRelease), to_string(kNewestRelease));
  const std::vector<std::string_view> parts = split(text, '.');
  const auto is_number = [](std::string_view part) {
    return part.size() <= 4 && !part.starts_with('-') && parse_integer(part);
  };
  if (parts.size() < 2 || parts.size() > 3 || !std::all_of(parts.begin(), parts.end(), is_number)) {
    throw Error(format("'{}' is not a release of ExecuTorch", text), remedy);
  }
  const auto number = [&](size_t at) {
    return static_cast<int>(parse_integer(parts[at]).value_or(0));
  };
  const Release release{number(0), number(1)};
  if (release < kOldestRelease) {
    throw Error(format("etlens does not compile for ExecuTorch {}", to_string(release)), remedy, {},
                Error::Kind::Unsupported);
  }
  return release;
}

}  // namespace etlens
