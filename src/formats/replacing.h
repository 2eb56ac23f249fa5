// Which files an output may replace.
#pragma once

#include <string>

namespace etlens {

/// Throws if the file at `path` is an export, a program or another of the kinds that `kind_of`
/// knows, and the one at `replacement_path` is not of that kind.
void require_same_kind(const std::string& path, const std::string& replacement_path);

}  // namespace etlens
