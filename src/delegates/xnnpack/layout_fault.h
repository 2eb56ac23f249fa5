// A tensor with one channel, or one pixel, is both contiguous and channels-last. The exporter can
// take it for one in the program and for the other in an XNNPACK blob, whose call then fails.
#pragma once

#include <optional>
#include <string>

#include <etlens/program/program.h>

namespace etlens {

constexpr std::string_view kXnnpackLayoutRemedy =
    "Export the model and its example inputs in the contiguous memory format";

/// Why the call cannot work on any runtime. Nothing if it can, or if it is for another backend, or
/// its blob is damaged. The method must be well formed.
std::optional<std::string> xnnpack_layout_fault(const Method& method, const DelegateCall& call);

}  // namespace etlens
