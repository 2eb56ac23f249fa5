#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/analysis/inspect/run_values.h>

namespace etlens {
namespace {

// Each logged item of a run, as its site and its index in the trace.
std::vector<std::pair<Site, size_t>> logged_items(const Run& run) {
  std::vector<std::pair<Site, size_t>> items;
  for (const Event& event : run.events) {
    if (const auto* logged = std::get_if<Logged>(&event.content)) {
      for (size_t i = 0; i < logged->count; ++i) items.emplace_back(event.site, logged->first + i);
    }
  }
  return items;
}

}  // namespace

RunValues values_of(const Trace& trace, const Run& run) {
  RunValues values;
  for (const Event& event : run.events) {
    const auto* logged = std::get_if<Logged>(&event.content);
    if (logged == nullptr) continue;
    std::vector<Value>& list = logged->is_output ? values.outputs : values.by_site[event.site];
    for (size_t i = 0; i < logged->count; ++i) list.push_back(trace.value(logged->first + i));
  }
  return values;
}

bool logs_intermediates(const Run& run) {
  return std::ranges::any_of(run.events, [](const Event& event) {
    return event.site.in_instruction() && std::holds_alternative<Logged>(event.content);
  });
}

std::optional<Disagreement> find_disagreement(const Trace& trace, const EventBlock& block) {
  if (trace.logged.empty()) return std::nullopt;
  const auto first = logged_items(trace.runs[block.runs.front()]);
  Disagreement found;
  for (size_t run = 1; run < block.runs.size(); ++run) {
    const auto items = logged_items(trace.runs[block.runs[run]]);
    const auto [ours, theirs] = std::mismatch(
        first.begin(), first.end(), items.begin(), items.end(), [&](const auto& a, const auto& b) {
          return a.first == b.first && same_bits(trace.value(a.second), trace.value(b.second));
        });
    if (ours == first.end() && theirs == items.end()) continue;
    if (found.differing_runs++ > 0) continue;
    found.run = run;
    found.site = (ours != first.end() ? ours : theirs)->first;
  }
  return found.differing_runs > 0 ? std::optional(found) : std::nullopt;
}

}  // namespace etlens
