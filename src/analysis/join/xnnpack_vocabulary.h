// The three names that one layer has: its kind in a blob, its operator in an edge graph, and its
// event in XNNPACK's trace.
#pragma once

#include <vector>

#include <etlens/delegates/xnnpack/node_kinds.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// The kinds that the node may become; none if it leaves no layer of its own.
std::vector<xnnpack::Kind> kinds_for(const Node& node);

/// Whether a layer of this kind may report as an event such as "Fully Connected (NC, F32) GEMM #1".
bool may_report_as(xnnpack::Kind kind, std::string_view event);

/// XNNPACK may drop such a layer, fold it into another, or add one by itself.
bool is_plumbing(xnnpack::Kind kind);
bool is_plumbing_event(std::string_view event);

/// Whether XNNPACK, or our emulation of it, gives names of this form to its events.
bool is_xnnpack_event(std::string_view name);

/// The kind that such an event is named after, if we know it.
std::optional<xnnpack::Kind> kind_of_event(std::string_view event);

/// For a layer that always gives one event: the kind that stands for all that it may be turned
/// into, as Convolution does for the depthwise and transposed ones.
std::optional<xnnpack::Kind> counted_kind(xnnpack::Kind kind);

}  // namespace etlens
