// What to say when a user gives a name that does not exist.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <etlens/core/error.h>

namespace etlens {

/// The name that `given` is a few slips away from, or else the start of. Case is ignored, and of
/// equals the first wins.
std::optional<std::string> closest_name(std::string_view given, std::span<const std::string> names);

/// "Did you mean encode? ", to go before a remedy. Empty if no name is close.
std::string did_you_mean(std::string_view given, std::span<const std::string> names);

/// A remedy: "Did you mean encode? Choose one of: decode, encode".
std::string offer_of_names(std::string_view given, std::span<const std::string> names);

Error no_such_method(std::string_view given, std::span<const std::string> names, std::string file);

/// The `name` of each item.
template <class Range>
std::vector<std::string> names_in(const Range& items) {
  std::vector<std::string> names;
  names.reserve(std::size(items));
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

}  // namespace etlens
