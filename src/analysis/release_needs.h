// The oldest release of ExecuTorch that has every kernel and every kind of layer in a program.
#pragma once

#include <string>
#include <vector>

#include <etlens/core/release.h>
#include <etlens/program/program.h>

namespace etlens {

struct ReleaseNeeds {
  Release release = kOldestRelease;
  /// What came with that release, such as "aten::cummin.out". Empty for `kOldestRelease`.
  std::vector<std::string> causes;
};

/// The program must be well formed. A blob that etlens cannot read counts for nothing.
ReleaseNeeds release_needs(const Program& program);

/// "1.6 or later, for aten::cummin.out".
std::string to_string(const ReleaseNeeds& needs);

}  // namespace etlens
