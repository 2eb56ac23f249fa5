#include <etlens/analysis/compare/replay/call_log.h>
#include <etlens/analysis/inspect/run_values.h>
#include <etlens/analysis/join/outline.h>
#include <etlens/program/operands.h>

namespace etlens::comparing {
namespace {

bool is_of_instruction(const Event& event) {
  return event.site.in_instruction() && !event.site.in_delegate();
}

bool ends_instruction(const Trace& trace, const Event& event) {
  return is_of_instruction(event) && std::holds_alternative<Span>(event.content) &&
         instruction_kind_of_event(trace.text(event.name));
}

// In a call that did not finish, the event that ends its last instruction.
const Event* failing_event_of(const Trace& trace, const Run& run) {
  if (run.name != event_names::kExecuteRun || run.is_truncated) return nullptr;
  const Event* last = nullptr;
  for (const Event& event : run.events) {
    if (trace.text(event.name) == event_names::kExecute) return nullptr;
    if (ends_instruction(trace, event)) last = &event;
  }
  return last;
}

}  // namespace

CallLog traced_log(const Trace& trace, const Run& run) {
  const Event* failing = failing_event_of(trace, run);
  for (auto event = run.events.begin(); event != run.events.end();) {
    std::optional<LogEntry> entry;
    for (bool has_ended = false; event != run.events.end() && !has_ended; ++event) {
      if (!is_of_instruction(*event)) continue;
      if (entry && entry->instruction != event->site.instruction) break;
      const auto* logged = std::get_if<Logged>(&event->content);
      has_ended = ends_instruction(trace, *event);
      if (logged == nullptr && !has_ended) continue;
      if (!entry) entry.emplace().instruction = event->site.instruction;
      if (&*event == failing) entry->failure = "";
      for (size_t i = 0; logged != nullptr && i < logged->count; ++i) {
        entry->values.push_back(trace.value(logged->first + i));
      }
    }
    if (entry) co_yield *entry;
  }
  LogEntry outputs{.values = values_of(trace, run).outputs};
  co_yield outputs;
}

CallLog live_log(Executable& executable, std::vector<Value> inputs) {
  const Method& method = executable.method();
  executable.start(inputs);
  for (bool is_running = !method.instructions.empty() || executable.step(); is_running;) {
    LogEntry entry{executable.next_instruction()};
    try {
      is_running = executable.step();
    } catch (const InstructionError& error) {
      entry.failure = error.cause();
    }
    if (entry.failure) {
      co_yield entry;
      co_return;
    }
    for (const ValueId id : logged_ids(method, method.instructions[entry.instruction])) {
      Value& value = entry.values.emplace_back(executable.value(id));
      if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = tensor->clone();
    }
    co_yield entry;
  }
  LogEntry outputs{.values = executable.outputs()};
  co_yield outputs;
}

bool log_the_same(const Trace& trace, const Run& a, const Run& b) {
  const auto same_items = [&](size_t ours, size_t theirs) {
    return same_bits(trace.value(ours), trace.value(theirs));
  };
  const auto same_events = [&](const Event& ours, const Event& theirs) {
    if (ours.site != theirs.site || ours.content.index() != theirs.content.index()) return false;
    const auto* logged = std::get_if<Logged>(&ours.content);
    if (logged == nullptr) return true;
    const auto& other = std::get<Logged>(theirs.content);
    bool is_same = logged->count == other.count;
    for (size_t i = 0; is_same && i < other.count; ++i) {
      is_same = same_items(logged->first + i, other.first + i);
    }
    return is_same;
  };
  return std::ranges::equal(a.inputs, b.inputs, same_items) &&
         std::ranges::equal(a.events, b.events, same_events);
}

}  // namespace etlens::comparing
