// Cuts a block's nested events into stretches of time that can be added up.
#pragma once

#include <string>
#include <vector>

#include <etlens/analysis/inspect/profile.h>

namespace etlens {

using Times = std::vector<double>;  // One per call.

/// Adds `times` to those of the calls from `first_call` on, and lengthens `sums` if need be.
void add_times(Times& sums, size_t first_call, const Times& times);

/// The first of that name that has times, or null.
const InspectedEvent* event_named(const InspectedBlock& block, std::string_view name);

/// A stretch of time that overlaps no other.
struct Cost {
  const InspectedEvent* event;
  const Attribution* place;  // The event's own, or that of the delegate call around it.
  Times times;
  bool is_rest_of_call = false;  // What a delegate call, or a stage of it, took beyond its events.
};

/// One per operator. A delegate call is split into its backend's events and the rest.
std::vector<Cost> costs_of(const InspectedBlock& block);

/// The name of the row in which a cost belongs.
std::string group_label(const Cost& cost, GroupBy by);

}  // namespace etlens
