// An overview in the formats of other tools. Each function gives a file's bytes, and throws if the
// overview lacks what that file is about: a trace, or a graph.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens {

/// Both hold the calls that the overview kept, so make it with `keeps_all_calls`.
std::string perfetto_trace(const Overview& overview);
std::string chrome_trace(const Overview& overview);

std::string dot_graph(const Overview& overview);

/// `{label, graphs}`, with a graph for each method and each control-flow body.
std::string model_explorer_graphs(const Overview& overview);

/// The id of the first of those graphs.
std::string model_explorer_first_graph(const Overview& overview);

/// What Model Explorer calls node data: a value and a colour for each node.
struct Overlay {
  std::string_view kind;  // One of kOverlayKinds.
  std::string title;      // With the unit: "time (ms)".
  std::string json;
};

constexpr std::array<std::string_view, 3> kOverlayKinds = {"time", "error", "memory"};

/// Only those that there is data for.
std::vector<Overlay> model_explorer_overlays(const Overview& overview);

}  // namespace etlens
