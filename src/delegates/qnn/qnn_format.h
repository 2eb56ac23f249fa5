// Qualcomm's AI Engine Direct, whose blobs are a closed context binary.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::qnn {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::qnn
