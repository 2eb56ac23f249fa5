// Warnings for a module's name that matches nothing, whose time would pass for a true zero.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

/// For a profile of the module with that whole path. Nothing if the profile has a row.
std::optional<std::string> unknown_path_warning(const Inspection& inspection,
                                                std::string_view path);

/// For a name that `time_in_module` did not find. What it suggests has as many parts as `name`.
std::string unknown_name_warning(const Inspection& inspection, std::string_view name);

}  // namespace etlens
