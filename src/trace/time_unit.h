#pragma once

#include <optional>
#include <string_view>

namespace etlens {

enum class TimeUnit { Nanoseconds, Microseconds, Milliseconds, Seconds, Cycles };

/// "ns", "us", "ms", "s" or "cycles".
std::string_view name_of(TimeUnit unit);
std::optional<TimeUnit> time_unit_named(std::string_view name);

/// How many `source` ticks make one `target`. Throws if only one of the two is cycles.
double ticks_per_unit(TimeUnit source, TimeUnit target);

}  // namespace etlens
