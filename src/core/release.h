// The releases of ExecuTorch whose runtimes etlens compiles for.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace etlens {

/// A release such as 1.3. Its patch releases run the same programs.
struct Release {
  int major_version = 0;
  int minor_version = 0;

  auto operator<=>(const Release&) const = default;  // NOLINT(modernize-use-nullptr)
};

constexpr Release kOldestRelease{1, 0};
constexpr Release kNewestRelease{1, 6};

/// "1.3".
std::string to_string(Release release);

/// From "1.3" or "1.3.1". Throws for other text, and for a release before `kOldestRelease`.
/// A release after `kNewestRelease` is accepted, since runtimes go on running older programs.
Release parse_release(std::string_view text);

}  // namespace etlens
