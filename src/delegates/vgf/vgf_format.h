// Arm's VGF, whose blobs are a container around SPIR-V.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::vgf {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::vgf
