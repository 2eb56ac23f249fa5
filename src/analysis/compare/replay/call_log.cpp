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

std::vector<ValueId> logged_ids(const Method& method, const Instruction& instruction) {
  if (const auto* call = std::get_if<DelegateCall>(&instruction)) return call->args;
  const auto* call = std::get_if<KernelCall>(&instruction);
  if (call == nullptr || is_prim_op(method.operators[call->op])) return {};
  return operands_of(method, *call).results;
}

}  // namespace

TracedCall::TracedCall(const Trace& trace, const Run& run) : trace_(trace), run_(run) {
  if (run.name != event_names::kExecuteRun || run.is_truncated) return;
  for (size_t i = 0; i < run.events.size(); ++i) {
    if (ends_instruction(trace, run.events[i])) failing_event_ = i;
    if (trace.text(run.events[i].name) == event_names::kExecute) {
      failing_event_.reset();
      return;
    }
  }
}

std::optional<LogEntry> TracedCall::next() {
  std::optional<LogEntry> entry;
  for (; position_ < run_.events.size(); ++position_) {
    const Event& event = run_.events[position_];
    if (!is_of_instruction(event)) continue;
    if (entry && entry->instruction != event.site.instruction) break;
    const auto* logged = std::get_if<Logged>(&event.content);
    if (logged == nullptr && !ends_instruction(trace_, event)) continue;
    if (!entry) entry = LogEntry{event.site.instruction};
    if (logged == nullptr) {
      if (position_++ == failing_event_) entry->failure = "";
      break;
    }
    for (size_t i = 0; i < logged->count; ++i) {
      entry->values.push_back(trace_.value(logged->first + i));
    }
  }
  return entry;
}

std::vector<Value> TracedCall::outputs() const { return values_of(trace_, run_).outputs; }

LiveCall::LiveCall(Executable& executable, std::span<const Value> inputs)
    : executable_(executable) {
  executable_.start(inputs);
  if (executable_.method().instructions.empty()) is_running_ = executable_.step();
}

std::optional<LogEntry> LiveCall::next() {
  if (!is_running_) return std::nullopt;
  LogEntry entry{executable_.next_instruction()};
  try {
    is_running_ = executable_.step();
  } catch (const InstructionError& error) {
    is_running_ = false;
    has_failed_ = true;
    entry.failure = error.cause();
    return entry;
  }
  const Method& method = executable_.method();
  for (const ValueId id : logged_ids(method, method.instructions[entry.instruction])) {
    Value& value = entry.values.emplace_back(executable_.value(id));
    if (auto* tensor = std::get_if<Tensor>(&value)) *tensor = tensor->clone();
  }
  return entry;
}

std::vector<Value> LiveCall::outputs() const {
  return has_failed_ ? std::vector<Value>() : executable_.outputs();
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
  return std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(),
                    same_items) &&
         std::equal(a.events.begin(), a.events.end(), b.events.begin(), b.events.end(),
                    same_events);
}

}  // namespace etlens::comparing
