#include <array>

#include <etlens/analysis/join/outline.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

// Indexed by InstructionKind.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kEventsAndDescriptions = {{
    {event_names::kOperatorCall, "an operator"},
    {event_names::kDelegateCall, "a delegate call"},
    {event_names::kMove, "a move"},
    {event_names::kJump, "a jump"},
    {event_names::kFree, "a free"},
}};

void add_inner_events(Outline& outline, const Trace& trace, const Run& run) {
  for (const Event& event : run.events) {
    if (event.site.delegate_name == NameId::None || !std::holds_alternative<Span>(event.content))
      continue;
    const auto found = outline.instructions.find(event.site.instruction);
    if (found == outline.instructions.end()) continue;
    found->second.inner_events.push_back(trace.text(event.site.delegate_name));
  }
}

std::optional<Dims> logged_sizes(const Trace& trace, size_t index) {
  const Value value = trace.value(index);
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? std::optional(tensor->sizes) : std::nullopt;
}

// For a dynamic tensor, the largest.
std::optional<Dims> planned_sizes(const Method& method, ValueId id) {
  const TensorSpec* tensor = method.tensor(id);
  return tensor != nullptr ? std::optional(tensor->sizes) : std::nullopt;
}

void add_logged_sizes(Outline& outline, const Trace& trace, const Run& run) {
  for (const size_t input : run.inputs) outline.input_sizes.push_back(logged_sizes(trace, input));
  for (const Event& event : run.events) {
    const auto* logged = std::get_if<Logged>(&event.content);
    if (logged == nullptr || logged->count == 0 || event.site.in_delegate()) continue;
    if (logged->is_output) {
      outline.output_sizes.push_back(logged_sizes(trace, logged->first));
      continue;
    }
    const auto found = outline.instructions.find(event.site.instruction);
    if (event.site.in_instruction() && found != outline.instructions.end() &&
        found->second.kind == InstructionKind::Kernel && !found->second.result_sizes) {
      found->second.result_sizes = logged_sizes(trace, logged->first);
    }
  }
}

}  // namespace

bool Outline::has(InstructionKind kind) const {
  return std::any_of(instructions.begin(), instructions.end(),
                     [&](const auto& entry) { return entry.second.kind == kind; });
}

Outline outline_of(const Method& method) {
  Outline outline{.is_complete = true};
  for (const ValueId id : method.inputs) outline.input_sizes.push_back(planned_sizes(method, id));
  for (const ValueId id : method.outputs) outline.output_sizes.push_back(planned_sizes(method, id));
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const Instruction& instruction = method.instructions[index];
    OutlinedInstruction& outlined = outline.instructions[index];
    outlined.kind = static_cast<InstructionKind>(instruction.index());
    if (const auto* kernel = std::get_if<KernelCall>(&instruction)) {
      outlined.name = method.operators[kernel->op].full();
      outlined.is_prim = is_prim_op(method.operators[kernel->op]);
      const std::vector<ValueId> results = operands_of(method, *kernel).results;
      if (!results.empty()) outlined.result_sizes = planned_sizes(method, results.front());
    } else if (const auto* call = std::get_if<DelegateCall>(&instruction)) {
      outlined.delegate = &method.delegates[call->delegate];
      outlined.name = outlined.delegate->backend;
    }
  }
  return outline;
}

Outline outline_of(const Trace& trace, const Run& run) {
  Outline outline;
  bool has_finished = false;
  for (const Event& event : run.events) {
    if (!std::holds_alternative<Span>(event.content) || event.site.in_delegate()) continue;
    const std::string_view name = trace.text(event.name);
    has_finished |= name == event_names::kExecute;
    if (!event.site.in_instruction()) continue;
    if (name.starts_with(event_names::kKernelPrefix)) {
      outline.instructions[event.site.instruction].name =
          name.substr(event_names::kKernelPrefix.size());
    } else if (const auto kind = instruction_kind_of_event(name)) {
      outline.instructions[event.site.instruction].kind = *kind;
    }
  }
  outline.is_complete = has_finished && !run.is_truncated && !outline.instructions.empty();
  add_inner_events(outline, trace, run);
  add_logged_sizes(outline, trace, run);
  return outline;
}

Outline outline_of(const DebugMap& map) {
  Outline outline;
  for (const auto& entry : map.instructions) {
    outline.instructions[entry.first].kind = instruction_kind_in(map, entry.first);
  }
  return outline;
}

InstructionKind instruction_kind_in(const DebugMap& map, int32_t index) {
  const bool is_delegate = map.instructions.at(index).is_list || map.delegates.contains(index);
  return is_delegate ? InstructionKind::Delegate : InstructionKind::Kernel;
}

std::string describe(const OutlinedInstruction& instruction) {
  if (instruction.kind == InstructionKind::Kernel && !instruction.name.empty()) {
    return instruction.name;
  }
  return std::string(kEventsAndDescriptions[static_cast<size_t>(instruction.kind)].second);
}

std::optional<InstructionKind> instruction_kind_of_event(std::string_view event_name) {
  for (size_t kind = 0; kind < kEventsAndDescriptions.size(); ++kind) {
    if (kEventsAndDescriptions[kind].first == event_name) return static_cast<InstructionKind>(kind);
  }
  return std::nullopt;
}

}  // namespace etlens
