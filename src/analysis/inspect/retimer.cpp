#include <unordered_map>

#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/analysis/inspect/retimer.h>

namespace etlens {
namespace {

bool have_same_fates(const Trace& a, const Trace& b) {
  const auto is_same = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.kind == y.second.kind && x.second.into == y.second.into;
  };
  return std::ranges::equal(a.fates, b.fates, [&](const auto& x, const auto& y) {
    return x.first == y.first && std::ranges::equal(x.second, y.second, is_same);
  });
}

bool log_same_shapes(const Trace& a, const Trace& b) {
  const auto rank_of = [](const LoggedItem& item) {
    const auto* tensor = std::get_if<LoggedTensor>(&item);
    return tensor != nullptr ? tensor->rank : -1;
  };
  return a.layouts == b.layouts && std::ranges::equal(a.logged, b.logged, {}, rank_of, rank_of);
}

bool is_same_call(const Run& a, const Run& b) {
  const auto items_of = [](const Event& event) {
    const auto* logged = std::get_if<Logged>(&event.content);
    return logged != nullptr ? logged->count : 0;
  };
  return repeats(a, b) && a.inputs == b.inputs && a.allocations.size() == b.allocations.size() &&
         std::ranges::equal(a.input_types, b.input_types, {}, &Tensor::sizes, &Tensor::sizes) &&
         std::ranges::equal(a.events, b.events, {}, items_of, items_of);
}

}  // namespace

bool differ_only_in_times(const Trace& a, const Trace& b) {
  return a.unit == b.unit && a.names == b.names && describe(a.losses) == describe(b.losses) &&
         have_same_fates(a, b) && log_same_shapes(a, b) &&
         std::ranges::equal(a.runs, b.runs, is_same_call);
}

Retimer::Retimer(Inspection& inspection, const Trace& trace, const InspectOptions& options) {
  const TimeUnit source = source_unit_of(trace, options);
  for (InspectedBlock& block : inspection.blocks) {
    // Each span's run, counted within the block, and its event there.
    std::unordered_map<const Span*, std::pair<size_t, uint32_t>> places;
    for (size_t call = 0; call < block.runs.size(); ++call) {
      const std::vector<Event>& events = trace.runs[block.runs[call]].events;
      for (uint32_t i = 0; i < events.size(); ++i)
        places[std::get_if<Span>(&events[i].content)] = {call, i};
    }
    for (InspectedEvent& inspected : block.events) {
      MergedEvent& event = inspected.merged;
      event.metadata.clear();  // It points into this trace.
      const double ticks = ticks_per_sample_unit(event, source, inspection.unit);
      for (size_t i = 0; i < event.spans.size(); ++i) {
        const auto [call, position] = places.at(event.spans[i]);
        double* total = &event.run_totals[call];
        samples_.push_back({static_cast<uint32_t>(block.runs[call]), position,
                            i == 0 || samples_.back().run_total != total, ticks, &event.spans[i],
                            &event.durations[i], total});
      }
    }
  }
}

bool Retimer::retime(const Trace& trace) const {
  for (const Sample& sample : samples_) {
    const Span& span = std::get<Span>(trace.runs[sample.run].events[sample.event].content);
    const std::optional<uint64_t> ticks = duration_in_ticks(span);
    if (!ticks) return false;
    const double duration = static_cast<double>(*ticks) / sample.ticks_per_unit;
    *sample.span = &span;
    *sample.duration = duration;
    *sample.run_total = sample.starts_total ? duration : *sample.run_total + duration;
  }
  return true;
}

}  // namespace etlens
