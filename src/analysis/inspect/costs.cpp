#include <map>
#include <numeric>

#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/join/outline.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

double sum_of(const Times& times) { return std::accumulate(times.begin(), times.end(), 0.0); }

Cost cost_of(const InspectedEvent& event) {
  return {&event, &event.attribution, event.merged.run_totals};
}

// Wrappers such as OPERATOR_CALL enclose a kernel's own event, and a kernel may time its own parts.
const InspectedEvent* main_event(std::span<const InspectedEvent* const> events) {
  const InspectedEvent* wrapper = nullptr;
  for (const InspectedEvent* event : events) {
    if (event->merged.site.in_delegate()) continue;
    if (event->merged.name.starts_with(event_names::kKernelPrefix)) return event;
    if (instruction_kind_of_event(event->merged.name)) wrapper = event;
  }
  return wrapper;
}

// For each event inside a call, the one among them that encloses it, as the first run shows.
std::vector<std::optional<size_t>> enclosing_events(const std::vector<Cost>& inner) {
  const auto span_of = [&](size_t i) -> const Span& {
    return *inner[i].event->merged.spans.front();
  };
  std::vector<std::optional<size_t>> enclosing(inner.size());
  std::map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < inner.size(); ++i) by_name[inner[i].event->merged.name] = i;
  std::vector<size_t> by_start;
  for (size_t i = 0; i < inner.size(); ++i) {
    const std::string_view awaited_in = parse_any_event(inner[i].event->merged.name).awaited_in;
    if (by_name.contains(awaited_in)) enclosing[i] = by_name.at(awaited_in);
    // Figures that all start at zero are no times on a clock.
    if (awaited_in.empty() && span_of(i).start > 0 && span_of(i).start < span_of(i).end)
      by_start.push_back(i);
  }
  std::ranges::sort(by_start, [&](size_t a, size_t b) {
    return std::tie(span_of(a).start, span_of(b).end, b) <
           std::tie(span_of(b).start, span_of(a).end, a);
  });
  std::vector<size_t> open;
  for (const size_t i : by_start) {
    while (!open.empty() && span_of(open.back()).end < span_of(i).end) open.pop_back();
    if (!open.empty()) enclosing[i] = open.back();
    open.push_back(i);
  }
  return enclosing;
}

void add_instruction_costs(std::span<const InspectedEvent* const> events,
                           std::vector<Cost>& costs) {
  const InspectedEvent* call = main_event(events);
  if (call == nullptr) {
    for (const InspectedEvent* event : events) costs.push_back(cost_of(*event));
    return;
  }
  std::vector<Cost> inner;
  Cost rest = cost_of(*call);
  for (const InspectedEvent* event : events) {
    if (!event->merged.site.in_delegate()) continue;
    Cost& cost = inner.emplace_back(cost_of(*event));
    if (!cost.place->module) cost.place = &call->attribution;
  }
  if (inner.empty()) return costs.push_back(std::move(rest));
  const std::vector<std::optional<size_t>> enclosing = enclosing_events(inner);
  for (size_t i = 0; i < inner.size(); ++i) {
    Cost& outer = enclosing[i] ? inner[*enclosing[i]] : rest;
    outer.is_rest_of_call = outer.event->attribution.nodes.empty();
    const Times& whole = inner[i].event->merged.run_totals;
    for (size_t run = 0; run < whole.size(); ++run) outer.times[run] -= whole[run];
  }
  const auto is_outlasted = [&](const Cost& cost) {
    return sum_of(cost.times) < -1e-9 * sum_of(call->merged.run_totals);
  };
  // Inner events that outlast their call overlap each other, or count in another unit.
  if (is_outlasted(rest) || std::ranges::any_of(inner, is_outlasted)) {
    costs.push_back(cost_of(*call));
    return;
  }
  rest.is_rest_of_call = true;
  costs.insert(costs.end(), inner.begin(), inner.end());
  costs.push_back(std::move(rest));
}

bool is_delegated(const Cost& cost) {
  return cost.event->merged.site.in_delegate() ||
         cost.event->merged.name == event_names::kDelegateCall;
}

std::string backend_label(const Cost& cost) {
  if (!is_delegated(cost)) return "(not delegated)";
  return cost.place->backend.empty() ? std::string(kUnnamedBackend) : cost.place->backend;
}

std::string event_label(const Cost& cost) {
  const InspectedEvent& event = *cost.event;
  if (event.merged.name == event_names::kDelegateCall) {
    return format(fmt::runtime(cost.is_rest_of_call ? "{} call, the rest" : "{} call"),
                  backend_label(cost));
  }
  if (event.merged.site.in_delegate() && event.merged.site.delegate_number == -1) {
    const std::optional<Mapping> mapping = event.attribution.mapping;
    const DelegateEvent parsed = parse_any_event(event.merged.name);
    return format("{}{}{}", parsed.is_shown_by_title ? parsed.title : event.merged.name,
                  cost.is_rest_of_call ? ", the rest" : "",
                  mapping == Mapping::Uncertain ? " (?)" : "");
  }
  if (!event.attribution.op.empty() && event.merged.site.in_delegate()) return event.attribution.op;
  if (event.merged.site.in_delegate()) {
    return format("{} event {}", backend_label(cost), event.merged.name);
  }
  if (event.merged.name == event_names::kOperatorCall && event.attribution.op.empty()) {
    return "(unnamed operator)";
  }
  return event.attribution.op.empty() ? event.merged.name : event.attribution.op;
}

}  // namespace

void add_times(Times& sums, size_t first_call, const Times& times) {
  sums.resize(std::max(sums.size(), first_call + times.size()));
  for (size_t i = 0; i < times.size(); ++i) sums[first_call + i] += times[i];
}

const InspectedEvent* event_named(const InspectedBlock& block, std::string_view name) {
  for (const InspectedEvent& event : block.events) {
    if (event.merged.name == name && !event.merged.durations.empty()) return &event;
  }
  return nullptr;
}

std::vector<Cost> costs_of(const InspectedBlock& block) {
  std::vector<const InspectedEvent*> inside;
  std::vector<Cost> outside;
  for (const InspectedEvent& event : block.events) {
    const MergedEvent& merged = event.merged;
    if (merged.durations.empty() || merged.is_reported() || merged.name == event_names::kExecute ||
        merged.name == event_names::kStep || merged.name == event_names::kInit ||
        merged.name == event_names::kLoadMethod) {
      continue;
    }
    if (merged.site.in_instruction()) {
      inside.push_back(&event);
    } else {
      outside.push_back(cost_of(event));
    }
  }
  // An application's own events may enclose instructions, so they count only when alone.
  if (inside.empty()) return outside;
  const auto instruction = [](const InspectedEvent* event) {
    return event->merged.site.instruction;
  };
  if (!std::ranges::is_sorted(inside, {}, instruction))
    std::ranges::stable_sort(inside, {}, instruction);
  std::vector<Cost> costs;
  costs.reserve(inside.size());
  for (auto first = inside.begin(), last = first; first != inside.end(); first = last) {
    while (last != inside.end() && instruction(*last) == instruction(*first)) ++last;
    add_instruction_costs({first, last}, costs);
  }
  return costs;
}

std::string group_label(const Cost& cost, GroupBy by) {
  switch (by) {
    case GroupBy::Op: {
      const Attribution& origin = cost.event->attribution;
      const MergedEvent& event = cost.event->merged;
      if (!origin.op.empty()) return origin.op;
      if (!event.site.in_delegate() || event.site.delegate_number != -1) return event_label(cost);
      return std::string(format_of(origin.backend).parse_event(event.name).title);
    }
    case GroupBy::Module:
      if (!cost.place->module) return "(unknown)";
      return cost.place->module->empty() ? "(top level)" : *cost.place->module;
    case GroupBy::Backend:
      return backend_label(cost);
    case GroupBy::Line:
      return cost.place->source.file.empty() ? "(unknown)" : cost.place->source.location();
    default:
      if (!cost.event->fate) return event_label(cost);
      return format("{} ({})", event_label(cost), describe(*cost.event->fate));
  }
}

}  // namespace etlens
