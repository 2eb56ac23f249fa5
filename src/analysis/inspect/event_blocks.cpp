#include <map>
#include <unordered_map>

#include <etlens/analysis/inspect/event_blocks.h>
#include <etlens/core/error.h>

namespace etlens {
namespace {

constexpr size_t kNoSlot = SIZE_MAX;

// One event of a block, apart from its samples.
struct EventSlot {
  Site site;
  NameId name = NameId::None;
  std::optional<NameId> first_value_name;  // Absent when nothing is logged at the site.
};

// The slots of one run, and which of them each of its events fills.
struct RunLayout {
  std::vector<EventSlot> slots;
  std::vector<size_t> slot_of_event;
};

bool is_output(const Event& event) {
  const auto* logged = std::get_if<Logged>(&event.content);
  return logged != nullptr && logged->is_output;
}

RunLayout lay_out(const Run& run) {
  struct Bucket {
    Site site;
    std::vector<NameId> span_names;
    std::optional<NameId> first_value_name;
    size_t first_slot = 0;
  };
  std::vector<Bucket> buckets;
  std::unordered_map<Site, size_t, SiteHash> bucket_of_site;
  std::vector<std::pair<size_t, size_t>> places(run.events.size(), {kNoSlot, 0});

  for (size_t i = 0; i < run.events.size(); ++i) {
    const Event& event = run.events[i];
    if (is_output(event)) continue;
    const auto [entry, is_new] = bucket_of_site.try_emplace(event.site, buckets.size());
    if (is_new) buckets.push_back({event.site});
    Bucket& bucket = buckets[entry->second];
    if (std::holds_alternative<Logged>(event.content)) {
      bucket.first_value_name = bucket.first_value_name.value_or(event.name);
      continue;
    }
    std::vector<NameId>& names = bucket.span_names;
    const size_t position = std::ranges::find(names, event.name) - names.begin();
    if (position == names.size()) names.push_back(event.name);
    places[i] = {entry->second, position};
  }

  RunLayout layout;
  for (Bucket& bucket : buckets) {
    bucket.first_slot = layout.slots.size();
    if (bucket.span_names.empty()) bucket.span_names.push_back(NameId::None);
    for (const NameId name : bucket.span_names) {
      layout.slots.push_back({bucket.site, name, bucket.first_value_name});
    }
  }
  for (const auto& [bucket, position] : places) {
    layout.slot_of_event.push_back(bucket == kNoSlot ? kNoSlot
                                                     : buckets[bucket].first_slot + position);
  }
  return layout;
}

// Runs merge when their signatures are equal.
using RunSignature = std::tuple<std::string, std::string, std::string_view, std::vector<int64_t>>;

RunSignature signature_of(const Run& run, std::string_view shapes, const RunLayout& layout) {
  std::vector<int64_t> numbers = {run.bundled_input_index, run.is_truncated ? 1 : 0};
  for (const EventSlot& slot : layout.slots) {
    numbers.insert(numbers.end(),
                   {slot.site.chain, slot.site.instruction, slot.site.delegate_number,
                    static_cast<int64_t>(slot.site.delegate_name), static_cast<int64_t>(slot.name),
                    slot.first_value_name ? static_cast<int64_t>(*slot.first_value_name) : -1});
  }
  return {run.name, run.method, shapes, std::move(numbers)};
}

std::string slot_name(const Trace& trace, const EventSlot& slot) {
  if (slot.site.delegate_number != -1) return std::to_string(slot.site.delegate_number);
  if (slot.site.in_delegate()) return std::string(trace.text(slot.site.delegate_name));
  return std::string(trace.text(
      slot.name != NameId::None ? slot.name : slot.first_value_name.value_or(NameId::None)));
}

MergedEvent event_of(const Trace& trace, const EventSlot& slot, TimeUnit unit) {
  MergedEvent event{slot.site, slot_name(trace, slot)};
  if (!event.is_reported()) return event;
  const std::optional<TimeUnit> stated = time_unit_named(unit_in_name(event.name));
  if (!stated || (stated == TimeUnit::Cycles) != (unit == TimeUnit::Cycles))
    event.own_unit = unit_in_name(event.name);
  return event;
}

void add_samples(EventBlock& block, const Run& run, const RunLayout& layout,
                 const std::vector<double>& ticks_by_slot) {
  for (MergedEvent& event : block.events) event.run_totals.push_back(0);
  for (size_t i = 0; i < run.events.size(); ++i) {
    const auto* span = std::get_if<Span>(&run.events[i].content);
    if (span == nullptr) continue;
    MergedEvent& event = block.events[layout.slot_of_event[i]];
    const std::optional<uint64_t> ticks = duration_in_ticks(*span);
    require(
        ticks.has_value(),
        "the event {} starts at {} and ends at {}, which a 32-bit counter's wrap cannot explain",
        event.name, span->start, span->end);
    event.durations.push_back(static_cast<double>(*ticks) / ticks_by_slot[layout.slot_of_event[i]]);
    event.spans.push_back(span);
    event.run_totals.back() += event.durations.back();
    if (!span->metadata.empty()) event.metadata.push_back(span->metadata);
  }
}

}  // namespace

std::string_view unit_in_name(std::string_view name) {
  const size_t opening = name.rfind('(');
  if (opening == std::string_view::npos || !name.ends_with(')')) return {};
  const std::string_view given = name.substr(opening + 1, name.size() - opening - 2);
  if (const std::optional<TimeUnit> unit = time_unit_named(given)) return name_of(*unit);
  for (const std::string_view unit : {"bytes", "count"}) {
    if (given == unit) return unit;
  }
  return {};
}

TimeUnit source_unit_of(const Trace& trace, const InspectOptions& options) {
  return options.source_unit.value_or(trace.unit.value_or(
      options.unit == TimeUnit::Cycles ? TimeUnit::Cycles : TimeUnit::Nanoseconds));
}

double ticks_per_sample_unit(const MergedEvent& event, TimeUnit source, TimeUnit unit) {
  if (!event.own_unit.empty()) return 1;
  if (!event.is_reported()) return ticks_per_unit(source, unit);
  return ticks_per_unit(time_unit_named(unit_in_name(event.name)).value_or(source), unit);
}

bool repeats(const Run& run, const Run& previous) {
  return run.name == previous.name && run.method == previous.method &&
         run.is_truncated == previous.is_truncated &&
         run.bundled_input_index == previous.bundled_input_index &&
         std::ranges::equal(run.events, previous.events, [&](const Event& a, const Event& b) {
           return a.site == b.site && a.name == b.name && a.content.index() == b.content.index() &&
                  is_output(a) == is_output(b);
         });
}

size_t SiteHash::operator()(const Site& site) const {
  size_t hash = 0;
  for (const int32_t part : {site.chain, site.instruction, site.delegate_number,
                             static_cast<int32_t>(site.delegate_name)}) {
    hash = (hash ^ static_cast<uint32_t>(part)) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

std::vector<EventBlock> merge_runs(const Trace& trace, TimeUnit source, TimeUnit unit,
                                   size_t skipped_calls, std::span<const std::string> shapes) {
  std::vector<EventBlock> blocks;
  std::map<RunSignature, size_t> block_of_signature;
  std::vector<std::vector<double>> ticks_by_block;
  RunLayout layout;
  size_t current = 0;
  size_t calls = 0;
  const Run* previous = nullptr;
  std::string_view previous_shapes;
  for (size_t index = 0; index < trace.runs.size(); ++index) {
    const Run& run = trace.runs[index];
    if (run.name == event_names::kExecuteRun && calls++ < skipped_calls) continue;
    const std::string_view own_shapes = shapes.empty() ? std::string_view() : shapes[index];
    // Most runs repeat the one before, which spares laying them out.
    if (previous == nullptr || own_shapes != previous_shapes || !repeats(run, *previous)) {
      previous = &run;
      previous_shapes = own_shapes;
      layout = lay_out(run);
      current = block_of_signature.try_emplace(signature_of(run, own_shapes, layout), blocks.size())
                    .first->second;
    }
    if (current == blocks.size()) {
      EventBlock& block = blocks.emplace_back(EventBlock{run.name, run.bundled_input_index});
      std::vector<double>& ticks = ticks_by_block.emplace_back();
      for (const EventSlot& slot : layout.slots) {
        block.events.push_back(event_of(trace, slot, unit));
        ticks.push_back(ticks_per_sample_unit(block.events.back(), source, unit));
      }
    }
    blocks[current].runs.push_back(index);
    in_file(trace.file.name, "Trace with a clock that never goes back",
            [&] { add_samples(blocks[current], run, layout, ticks_by_block[current]); });
  }
  if (skipped_calls > 0 && skipped_calls >= calls) {
    throw Error(format("it has only {}", counted(calls, "call")), "Skip fewer", trace.file.name);
  }
  return blocks;
}

}  // namespace etlens
