#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/devices/trace_joiner.h>
#include <etlens/runtime/value_logging.h>

namespace etlens::devices {
namespace {

// What the tracer's clock reads. A clock is a plain function, so it can have no other state.
thread_local uint64_t recorded_time = 0;

constexpr tracer::Clock kRecordedClock = {[] { return recorded_time; }, 1'000'000'000};

Slot slot_holding(const Value& value) {
  return std::visit([](const auto& content) { return Slot{content}; }, value);
}

// `name` must outlive the result.
tracer::DelegateId delegate_id(const Site& site, const std::string& name) {
  return name.empty() ? tracer::DelegateId::numbered(site.delegate_number)
                      : tracer::DelegateId::named(name.c_str());
}

}  // namespace

RunQueue::RunQueue(std::vector<Trace> recorded) : traces(std::move(recorded)) {
  for (const Trace& trace : traces) {
    if (trace.runs.empty())
      throw Error("the runtime traced nothing", std::string(kHowToEnableTracing));
    if (!describe(trace.losses).empty()) {
      throw Error("the device could not keep all of the trace",
                  "Trace fewer calls, or make room on the device");
    }
    for (const Run& run : trace.runs) runs.emplace_back(&trace, &run);
  }
}

TraceJoiner::TraceJoiner(bool keeps_values) : recording_(keeps_values, kRecordedClock) {}

void TraceJoiner::add_next(RunQueue& queue, const Method& method,
                           const std::vector<Value>* inputs) {
  if (queue.next == queue.runs.size()) return;  // An earlier call failed.
  const auto [trace, run] = queue.runs[queue.next];
  const bool is_call = run->name == event_names::kExecuteRun;
  if (inputs == nullptr && is_call) return;
  ++queue.next;
  recording_.tracer().set_method_name(method.name.c_str());
  if (is_call) add_inputs(method, *inputs);
  add_run(*trace, *run);
  if (inputs != nullptr && !is_call) add_next(queue, method, inputs);
}

void TraceJoiner::add_inputs(const Method& method, const std::vector<Value>& inputs) {
  tracer::Tracer& tracer = recording_.tracer();
  tracer.set_site({});
  for (const Value& input : inputs) {
    const Slot slot = slot_holding(input);
    if (tracer.sink() != nullptr) {
      tracer.log_input(TracedSlot(slot).value());
    } else if (method.has_dynamic_input()) {
      tracer.log_input_shape(TracedSlot(slot).value());
    }
  }
}

void TraceJoiner::add_run(const Trace& trace, const Run& run) {
  tracer::Tracer& tracer = recording_.tracer();
  tracer.begin_run(run.name.c_str());
  for (const Event& event : run.events) {
    const auto* span = std::get_if<Span>(&event.content);
    if (span != nullptr && !event.site.in_delegate() && span->start + shift_ < end_)
      shift_ = end_ - span->start;
  }
  for (const Event& event : run.events) {
    tracer.set_site({event.site.chain, event.site.instruction});
    match(
        event.content, [&](const Span& span) { add_span(trace, event, span); },
        [&](const Logged& logged) { add_values(trace, event, logged); });
  }
  for (const Allocation& allocation : run.allocations) {
    tracer.log_allocation(tracer.add_allocator(allocation.allocator.c_str()), allocation.bytes);
  }
}

void TraceJoiner::add_span(const Trace& trace, const Event& event, const Span& span) {
  tracer::Tracer& tracer = recording_.tracer();
  if (event.site.in_delegate()) {
    const std::string name(trace.text(event.site.delegate_name));
    tracer.log_delegate_span(delegate_id(event.site, name), span.start + shift_, span.end + shift_,
                             span.metadata.data(), span.metadata.size());
    return;
  }
  recorded_time = span.start + shift_;
  const tracer::Span begun = tracer.begin_span(std::string(trace.text(event.name)).c_str());
  recorded_time = span.end + shift_;
  tracer.end_span(begun);
  end_ = std::max(end_, recorded_time);
}

void TraceJoiner::add_values(const Trace& trace, const Event& event, const Logged& logged) {
  tracer::Tracer& tracer = recording_.tracer();
  std::vector<Slot> items(logged.count);
  Slot::List list;
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = slot_holding(trace.value(logged.first + i));
    const auto* tensor = std::get_if<Tensor>(&items[i].content);
    require(tensor == nullptr || tensor->has_data(), "the device did not keep all of the values");
    list.push_back(&items[i]);
  }
  const Slot whole = items.size() == 1 ? items[0] : Slot{list};
  const TracedSlot traced(whole);
  if (event.site.in_delegate()) {
    const std::string name(trace.text(event.site.delegate_name));
    tracer.log_delegate_value(delegate_id(event.site, name), traced.value());
  } else if (logged.is_output) {
    tracer.log_output(traced.value());
  } else {
    tracer.log_intermediate(traced.value());
  }
}

TraceFiles TraceJoiner::finish(const Labels& labels) {
  if (recording_.tracer().losses().any()) {
    throw Error("the trace is too large to keep", "Trace fewer calls");
  }
  return {recording_.dump(labels_json(labels)), recording_.values()};
}

}  // namespace etlens::devices
