#include <etlens/analysis/annotate/timeline.h>
#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

struct PlacedSpan {
  const Event* event = nullptr;
  uint64_t start = 0;
  uint64_t end = 0;
};

// The span that encloses the others ends last, and so is stored last. A run without one starts with
// its first.
std::optional<uint64_t> first_tick_of(const Run& run) {
  const Span* first = nullptr;
  const Span* last = nullptr;
  for (const Event& event : run.events) {
    const auto* span = std::get_if<Span>(&event.content);
    if (span == nullptr || event.site.in_delegate()) continue;
    if (first == nullptr) first = span;
    last = span;
  }
  if (first == nullptr) return std::nullopt;
  const auto lead = duration_in_ticks({last->start, first->start});
  return lead && lead <= duration_in_ticks(*last) ? last->start : first->start;
}

// Events on a device's own clock start when the host begins to wait for the first of them.
void move_to_host_clock(const Trace& trace, std::vector<PlacedSpan>& spans) {
  std::map<std::pair<int32_t, std::string_view>, uint64_t> host_starts;
  std::map<std::pair<int32_t, std::string_view>, std::vector<PlacedSpan*>> awaited;
  for (PlacedSpan& span : spans) {
    const Site& site = span.event->site;
    if (site.delegate_name == NameId::None) continue;
    const std::string_view name = trace.text(site.delegate_name);
    const std::string_view host = parse_any_event(name).awaited_in;
    if (host.empty()) host_starts[{site.instruction, name}] = span.start;
    if (!host.empty()) awaited[{site.instruction, host}].push_back(&span);
  }
  const auto own_start = [](const PlacedSpan* span) {
    return std::get<Span>(span->event->content).start;
  };
  for (const auto& [host, inner] : awaited) {
    if (!host_starts.contains(host)) continue;
    const uint64_t first = own_start(std::ranges::min(inner, {}, own_start));
    for (PlacedSpan* span : inner) {
      const uint64_t start = host_starts.at(host) + own_start(span) - first;
      *span = {span->event, start, start + span->end - span->start};
    }
  }
}

// Outer spans first.
std::vector<PlacedSpan> spans_of(const Trace& trace, const Run& run, uint64_t first_tick) {
  std::vector<PlacedSpan> spans;
  for (auto event = run.events.rbegin(); event != run.events.rend(); ++event) {
    const auto* span = std::get_if<Span>(&event->content);
    // A figure that a backend reports in a unit of its own has no place on the clock.
    if (span == nullptr || !unit_in_name(trace.text(event->site.delegate_name)).empty()) continue;
    const uint64_t start = duration_in_ticks({first_tick, span->start}).value_or(0);
    spans.push_back({&*event, start, start + duration_in_ticks(*span).value_or(0)});
  }
  move_to_host_clock(trace, spans);
  std::ranges::stable_sort(spans, [](const PlacedSpan& a, const PlacedSpan& b) {
    if (a.start != b.start) return a.start < b.start;
    const bool are_inner = a.event->site.in_delegate() && b.event->site.in_delegate();
    if (!are_inner) return a.end > b.end;
    // Among a backend's events, those that take no time come before the next.
    return std::tuple(a.end > a.start, b.end, a.event) <
           std::tuple(b.end > b.start, a.end, b.event);
  });
  return spans;
}

std::string event_name_of(const Trace& trace, const Event& event) {
  if (event.site.delegate_number != -1) return format("event {}", event.site.delegate_number);
  if (!event.site.in_delegate()) return std::string(trace.text(event.name));
  const std::string_view name = trace.text(event.site.delegate_name);
  const DelegateEvent parsed = parse_any_event(name);
  return std::string(parsed.is_shown_by_title ? parsed.title : name);
}

}  // namespace

Timeline::Timeline(const Trace& trace, double ticks_per_unit)
    : trace_(trace), ticks_per_unit_(ticks_per_unit) {
  std::optional<RunTimes> last;
  for (const Run& run : trace.runs) {
    RunTimes& times = runs_.emplace_back();
    const std::optional<uint64_t> first_tick = first_tick_of(run);
    if (!first_tick) continue;
    times.first_tick = *first_tick;
    for (const Event& event : run.events) {
      const auto* span = std::get_if<Span>(&event.content);
      if (span == nullptr || event.site.in_delegate()) continue;
      times.length =
          std::max(times.length, duration_in_ticks({*first_tick, span->end}).value_or(0));
    }
    if (last) {
      const uint64_t gap = duration_in_ticks({last->first_tick, *first_tick}).value_or(0);
      times.start = last->start + std::max(gap, last->length);
    }
    last = times;
  }
}

TimelineCall Timeline::of_run(size_t run, const InspectedBlock& block, const Sketch* sketch) const {
  std::unordered_map<Site, const Attribution*, SiteHash> attributions;
  for (const InspectedEvent& event : block.events)
    attributions[event.merged.site] = &event.attribution;

  TimelineCall call{run};
  const RunTimes& times = runs_[run];
  std::vector<PlacedSpan> open;
  for (PlacedSpan span : spans_of(trace_, trace_.runs[run], times.first_tick)) {
    const Site& site = span.event->site;
    // A backend's times are rounded, so its events may spill out of their call.
    const auto holds = [&](const PlacedSpan& outer) {
      const bool is_own_call = site.in_delegate() && !outer.event->site.in_delegate() &&
                               outer.event->site.instruction == site.instruction;
      return is_own_call || span.start < outer.end ||
             (span.end == outer.end && !outer.event->site.in_delegate() &&
              span.event < outer.event);
    };
    while (!open.empty() && !holds(open.back())) open.pop_back();
    if (open.empty() && site.in_delegate() && span.start > times.length)
      continue;  // Another clock.
    if (!open.empty()) span.end = std::min(span.end, open.back().end);
    span.start = std::min(span.start, span.end);

    TimelineSlice& slice = call.slices.emplace_back(
        TimelineSlice{.name = event_name_of(trace_, *span.event),
                      .start = static_cast<double>(times.start + span.start) / ticks_per_unit_,
                      .duration = static_cast<double>(span.end - span.start) / ticks_per_unit_,
                      .depth = static_cast<uint8_t>(std::min<size_t>(open.size(), UINT8_MAX)),
                      .is_in_delegate = site.in_delegate()});
    open.push_back(span);
    if (!site.in_instruction() || sketch == nullptr) continue;
    const auto attribution = attributions.find(site);
    slice.instruction = site.instruction;
    slice.group = sketch->partition_for(site.instruction);
    if (attribution != attributions.end())
      slice.node = sketch->node_for(*attribution->second, site);
    if (slice.name == event_names::kDelegateCall && slice.group) {
      slice.name = sketch->method.groups[*slice.group].name;
    } else if (slice.name == event_names::kOperatorCall && slice.node) {
      slice.name = sketch->method.nodes[*slice.node].name;
    }
  }
  return call;
}

}  // namespace etlens
