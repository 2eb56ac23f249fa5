#pragma once

#include <map>
#include <string_view>

namespace etlens::devices {

/// The contents of scripts/, by file name. The build generates its definition.
const std::map<std::string_view, std::string_view>& scripts();

}  // namespace etlens::devices
