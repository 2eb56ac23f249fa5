// What the graph exports share: which methods can be drawn, and the words for their parts.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <etlens/analysis/overview/overview_of_files.h>

namespace etlens {

/// The methods whose edges are known. Throws if there is none.
std::vector<const MethodOverview*> methods_with_graphs(const Overview& overview);

/// An operator's name without the "aten." and ".default" that nearly all have, or an input's name.
std::string node_label(const OverviewNode& node);

/// "0.1250 ms (12.5%)", with the mean, since a branch that is seldom taken has a median of zero.
std::string timing_label(const Timing& timing, TimeUnit unit);

/// The mean time and the share of a node, with the conversions that are drawn with it.
std::optional<Timing> drawn_timing(const OverviewNode& node, const MethodOverview& method);

/// The node's comparison, unless one of those conversions is wrong and it is not. May be null.
const ComparedRow* drawn_error(const OverviewNode& node, const MethodOverview& method);

/// Names and texts. What is unknown is left out.
using Attributes = std::vector<std::pair<std::string, std::string>>;

Attributes attributes_of(const OverviewNode& node, const MethodOverview& method, TimeUnit unit);
Attributes attributes_of(const NodeGroup& group, TimeUnit unit);
Attributes attributes_of(const NodeResult& result);

}  // namespace etlens
