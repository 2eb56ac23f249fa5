#pragma once

#include <etlens/delegates/delegate_format.h>
#include <etlens/runtime/backend.h>

namespace etlens {

/// Runs a format's delegate calls on our own kernels. `delegate_format` must outlive it.
std::shared_ptr<Backend> make_backend(const DelegateFormat& delegate_format);

}  // namespace etlens
