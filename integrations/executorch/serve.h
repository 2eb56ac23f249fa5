// Answers the requests of `etlens run --on`, which docs/devices.md describes. It needs only
// ExecuTorch and etlens's tracer, so that it can be built for any device.
#pragma once

#include <string>

namespace etlens {

/// Reads requests from standard input until that ends. `folder` holds the files that they name.
void serve(const std::string& folder);

/// "1.6.0", or empty if the build was not told.
extern const char* const kExecuTorchVersion;

}  // namespace etlens
