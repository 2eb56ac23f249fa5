// The time of a module that a user names, and warnings for a name that matches nothing, whose time
// would pass for a true zero.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

/// Adds up, over all blocks, the mean time that a run spends in the modules of that name. A name is
/// any run of whole parts of a path, such as "attention" or "layers.0", or the exporter's key. A
/// delegate call that does not time its parts counts in full for each module that it reaches into.
/// Nothing if no traced operator lies in such a module.
std::optional<double> time_in_module(const Inspection& inspection, std::string_view name);

/// For a profile of the module with that whole path. Nothing if the profile has a row.
std::optional<std::string> unknown_path_warning(const Inspection& inspection,
                                                std::string_view path);

/// For a name that `time_in_module` did not find. What it suggests has as many parts as `name`.
std::string unknown_name_warning(const Inspection& inspection, std::string_view name);

}  // namespace etlens
