#pragma once

#include <etlens/runtime/run_options.h>

namespace etlens {

/// Throws one error that lists every operator, backend and external weight that is missing.
void require_runnable(const Method& method, const NamedData& named_data, const RunOptions& options);

}  // namespace etlens
