// What the command line and Python call the values of a request's enumerations.
#pragma once

#include <algorithm>

#include <etlens/commands/commands.h>
#include <etlens/core/suggestion.h>

namespace etlens::commands {

// Each list is in the order of its enumeration. The argument only selects the list.
inline std::vector<std::string> choices_of(TimeUnit) { return {"ns", "us", "ms", "s", "cycles"}; }
inline std::vector<std::string> choices_of(Kernels) { return {"plain", "tuned"}; }
inline std::vector<std::string> choices_of(GroupBy) {
  return {"event", "op", "module", "backend", "line"};
}
inline std::vector<std::string> choices_of(ExportFormat) {
  return {"perfetto", "chrome", "model-explorer", "dot"};
}

/// Throws if `given` is not among the choices.
inline size_t index_of_choice(std::string_view given, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), given);
  if (found != choices.end()) return found - choices.begin();
  throw Error(format("{} is not one of the choices", given), offer_of_names(given, choices));
}

template <class Enum>
Enum parse_choice(std::string_view given) {
  return static_cast<Enum>(index_of_choice(given, choices_of(Enum())));
}

}  // namespace etlens::commands
