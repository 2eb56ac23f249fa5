// The Vulkan backend, whose blobs list ATen calls and fused ones.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::vulkan {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::vulkan
