// A trace is labelled by what it says of itself, and by the folders that it lies in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <etlens/trace/trace.h>

namespace etlens {

constexpr std::string_view kRuntimeLabel = "runtime";
constexpr std::string_view kDeviceLabel = "device";

/// Empty if there is none.
std::string_view label_of(const Labels& labels, std::string_view key);

/// The key and the value of a folder called KEY=VALUE. As in Hive, %2F stands for a slash.
std::optional<std::pair<std::string, std::string>> label_of_folder(std::string_view name);

/// Adds those of the folders on the trace's path. They win over its own, and inner over outer.
void add_folder_labels(Trace& trace);

/// "Runtime: etlens. Device: not recorded."
std::string describe_maker(const Labels& labels);

}  // namespace etlens
