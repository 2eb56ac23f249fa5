#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::xnnpack {

constexpr std::string_view kBackend = "XnnpackBackend";
constexpr uint64_t kTailPadding = 64;  // As upstream pads the arenas of such programs.

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::xnnpack
