// OpenVINO, whose blobs are a compiled model of its own.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::openvino {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::openvino
