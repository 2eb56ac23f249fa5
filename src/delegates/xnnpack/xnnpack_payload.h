#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::xnnpack {

/// The blob in neutral terms. Throws as `read_xnnpack` does.
std::unique_ptr<const Payload> read_payload(const DelegateFormat& xnnpack, const Bytes& blob);

}  // namespace etlens::xnnpack
