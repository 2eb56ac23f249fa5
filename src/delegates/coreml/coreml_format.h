// Core ML, whose blobs are a folder of files with an index.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::coreml {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::coreml
