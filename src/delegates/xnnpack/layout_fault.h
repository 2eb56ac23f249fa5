// A tensor with one channel, or one pixel, is both contiguous and channels-last. The exporter can
// take it for one in the program and for the other in an XNNPACK blob, whose call then fails.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens::xnnpack {

/// Nothing if the call can work, or if its blob is damaged, which reading it reports.
std::optional<CallFault> layout_fault(const Method& method, const DelegateCall& call);

}  // namespace etlens::xnnpack
