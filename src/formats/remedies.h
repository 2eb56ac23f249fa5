#pragma once

#include <string_view>

namespace etlens {

constexpr std::string_view kCopyOrExportAgain = "Copy the whole file again, or export it anew";

}  // namespace etlens
