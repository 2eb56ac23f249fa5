#include <array>

#include <etlens/core/error.h>
#include <etlens/trace/time_unit.h>

namespace etlens {
namespace {

// Both are indexed by TimeUnit.
constexpr std::array<std::string_view, 5> kTimeUnitNames = {"ns", "us", "ms", "s", "cycles"};
constexpr std::array<double, 5> kUnitsPerSecond = {1e9, 1e6, 1e3, 1, 1};

}  // namespace

std::string_view name_of(TimeUnit unit) { return kTimeUnitNames[static_cast<size_t>(unit)]; }

std::optional<TimeUnit> time_unit_named(std::string_view name) {
  for (size_t i = 0; i < kTimeUnitNames.size(); ++i) {
    if (kTimeUnitNames[i] == name) return static_cast<TimeUnit>(i);
  }
  return std::nullopt;
}

double ticks_per_unit(TimeUnit source, TimeUnit target) {
  if ((source == TimeUnit::Cycles) != (target == TimeUnit::Cycles)) {
    throw Error(format("cannot convert {} to {}, as a trace does not record the clock's rate",
                       name_of(source), name_of(target)),
                "Use cycles for both --source-unit and --unit, or for neither");
  }
  return kUnitsPerSecond[static_cast<size_t>(source)] /
         kUnitsPerSecond[static_cast<size_t>(target)];
}

}  // namespace etlens
