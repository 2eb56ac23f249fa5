#include <algorithm>
#include <array>

#include <etlens/analysis/compare/comparison.h>

namespace etlens {

bool Comparison::passed() const {
  return std::none_of(calls.begin(), calls.end(),
                      [](const ComparedCall& each) { return each.diverges; });
}

std::string_view name_of(Divergence::Kind kind) {
  constexpr std::array<std::string_view, 6> kNames = {"nan",   "inf",     "shape",
                                                      "value", "failure", "output"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(Cause::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames = {"weight", "overwritten", "clipping", "coarse",
                                                      "layout", "state",       "backend"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(ComparedRow::Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"ok", "wrong", "downstream", "unchecked",
                                                      "skipped"};
  return kNames[static_cast<size_t>(status)];
}

}  // namespace etlens
