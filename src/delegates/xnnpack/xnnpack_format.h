#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::xnnpack {

constexpr std::string_view kBackend = "XnnpackBackend";

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::xnnpack
