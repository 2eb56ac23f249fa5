#include <set>
#include <unordered_map>

#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/inspect/event_log.h>
#include <etlens/core/progress.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

std::vector<std::string> label_keys_of(const TraceSet& set) {
  Phase phase("reading labels", set.traces.size());
  std::set<std::string> keys{std::string(kRuntimeLabel), std::string(kDeviceLabel)};
  for (const FoundTrace& found : set.traces) {
    try {
      for (const auto& entry : read_labelled_trace(found.source).labels) keys.insert(entry.first);
    } catch (const Error&) {  // The walk names it.
    }
    phase.advance();
  }
  return {keys.begin(), keys.end()};
}

std::vector<EventKind> kinds_of(const InspectedBlock& block, TimeUnit unit) {
  std::vector<EventKind> kinds;
  kinds.reserve(block.events.size());
  for (const InspectedEvent& event : block.events) {
    const std::string_view own_unit = event.merged.own_unit;
    kinds.push_back(
        {&block, &event, &event.attribution, {}, own_unit.empty() ? name_of(unit) : own_unit});
  }
  for (const Cost& cost : costs_of(block)) {
    EventKind& kind = kinds[cost.event - block.events.data()];
    kind.place = cost.place;
    const bool is_whole = !cost.is_rest_of_call && cost.times == cost.event->merged.run_totals;
    if (is_whole) kind.layer = group_label(cost, GroupBy::Event);
  }
  return kinds;
}

}  // namespace

EventReader::EventReader(TraceSet set, InspectOptions options, std::optional<std::string> module)
    : walk_(std::move(set), std::move(options)),
      module_(std::move(module)),
      label_keys_(label_keys_of(walk_.set())) {}

std::optional<EventLog> EventReader::next() {
  const InspectedTrace* inspected = walk_.next();
  if (inspected == nullptr) return std::nullopt;
  EventLog log{&inspected->trace};
  std::unordered_map<const Span*, Occurrence> by_span;
  for (const InspectedBlock& block : inspected->inspection.blocks) {
    for (EventKind& kind : kinds_of(block, inspected->inspection.unit)) {
      const std::optional<std::string>& module = kind.place->module;
      if (module_ && !(module && is_within_module(*module, *module_))) continue;
      const MergedEvent& event = kind.event->merged;
      for (size_t i = 0; i < event.spans.size(); ++i) {
        by_span[event.spans[i]] = {.kind = static_cast<uint32_t>(log.kinds.size()),
                                   .start = event.spans[i]->start,
                                   .duration = event.durations[i]};
      }
      log.kinds.push_back(std::move(kind));
    }
  }
  int32_t calls = 0;
  for (const Run& run : log.trace->runs) {
    const int32_t call = run.name == event_names::kExecuteRun ? calls++ : -1;
    for (const Event& event : run.events) {
      const auto found = by_span.find(std::get_if<Span>(&event.content));
      if (found != by_span.end()) log.occurrences.emplace_back(found->second).call = call;
    }
  }
  return log;
}

}  // namespace etlens
