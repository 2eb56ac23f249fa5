// Runs XNNPACK's delegate calls on our own kernels.
#pragma once

#include <optional>
#include <string_view>

#include <etlens/runtime/backend.h>

namespace etlens::xnnpack {

std::shared_ptr<Backend> make_backend();

/// What the backend's events say of their layer. They are named like "Add [node 3, handle 12]".
struct EventLabel {
  size_t layer = 0;
  std::optional<int64_t> debug_handle;
};

/// Nothing for an event that is not one of ours.
std::optional<EventLabel> parse_event_label(std::string_view name);

}  // namespace etlens::xnnpack
