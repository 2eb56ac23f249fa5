#pragma once

#include <etlens/delegates/xnnpack/blob.h>

namespace etlens::xnnpack {

/// What XNNPACK keeps in its heap workspace during a call, at the blob's own sizes: inner values,
/// and the packed copy that a product makes of a second operand that is no constant.
std::vector<WorkspaceBuffer> workspace_buffers_of(const Blob& blob);

}  // namespace etlens::xnnpack
