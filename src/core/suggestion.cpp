#include <algorithm>
#include <numeric>

#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

constexpr size_t kMostSlips = 3;
constexpr size_t kShortestStart = 3;

// Without what does not tell names apart: case, and the dashes before an option.
std::string bare_name(std::string_view name) {
  return lower_case(name.substr(std::min(name.find_first_not_of('-'), name.size())));
}

// A slip adds, drops or replaces a letter, or swaps two neighbours.
size_t slips_between(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> closest_name(std::string_view given,
                                        std::span<const std::string> names) {
  const std::string typed = bare_name(given);
  const size_t allowed = std::min(typed.size() / 3, kMostSlips);
  std::optional<std::string> closest;
  size_t fewest = SIZE_MAX;
  for (const std::string& name : names) {
    const std::string meant = bare_name(name);
    const bool has_near_length =
        meant.size() <= typed.size() + allowed && typed.size() <= meant.size() + allowed;
    size_t slips = has_near_length ? slips_between(typed, meant) : SIZE_MAX;
    if (slips > allowed) {
      if (typed.size() < kShortestStart || !meant.starts_with(typed)) continue;
      slips = allowed + 1;
    }
    if (slips < fewest) {
      fewest = slips;
      closest = name;
    }
  }
  return closest;
}

std::string did_you_mean(std::string_view given, std::span<const std::string> names) {
  const std::optional<std::string> closest = closest_name(given, names);
  return closest ? format("Did you mean {}? ", *closest) : "";
}

std::string offer_of_names(std::string_view given, std::span<const std::string> names) {
  return did_you_mean(given, names) + "Choose one of: " + join(names);
}

Error no_such_method(std::string_view given, std::span<const std::string> names, std::string file) {
  return Error(format("it has no method called {}", given), offer_of_names(given, names),
               std::move(file));
}

}  // namespace etlens
