#pragma once

#include <map>
#include <string_view>

namespace etlens {

/// The contents of page/, by file name. The build generates its definition.
const std::map<std::string_view, std::string_view>& report_page_files();

}  // namespace etlens
