#pragma once

#include <etlens/delegates/delegate_format.h>
#include <etlens/runtime/backend.h>

namespace etlens {

/// Stores a result, whose dimensions are in the order in which they are to lie, in an argument.
void write_call_output(const Value& output, Slot& slot, Workspace& workspace);

/// Runs a format's delegate calls on our own kernels. `delegate_format` must outlive it.
std::shared_ptr<Backend> make_backend(const DelegateFormat& delegate_format);

}  // namespace etlens
