// The CpuBackend, whose blobs hold an ATen graph.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::cpu_backend {

std::unique_ptr<const DelegateFormat> make_format();

}  // namespace etlens::cpu_backend
