// Warnings for a module's name that matches nothing, whose time would pass for a true zero.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <etlens/analysis/inspect/inspection.h>

namespace etlens {

/// Nothing if a traced operator lies in the module with that whole path.
std::optional<std::string> unknown_module_warning(const Inspection& inspection,
                                                  std::string_view path);

}  // namespace etlens
