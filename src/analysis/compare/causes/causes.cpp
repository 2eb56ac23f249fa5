#include <etlens/analysis/compare/causes/causes.h>
#include <etlens/analysis/compare/replay/logged_values.h>

namespace etlens::comparing {
namespace {

Alteration replacing(const Derivation* target, Tensor replacement) {
  return [target, replacement = std::move(replacement)](const Derivation& step, Value value) {
    return &step == target ? Value(replacement) : std::move(value);
  };
}

// A result that only copies weights can be wrong only if a weight is.
std::optional<Cause> copied_weight(const TrackedValue& expected) {
  if (!expected.is_constant || !expected.is(Derivation::Kind::Computed) ||
      !expected.derivation->traits.only_moves_data()) {
    return std::nullopt;
  }
  const std::string name = expected.weight_names();
  if (name.empty()) return std::nullopt;
  return Cause{Cause::Kind::Weight,
               format("It only copies the weight {}, so that differs between the program and the "
                      "record. Export both from the same checkpoint.",
                      name),
               name};
}

}  // namespace

struct CauseFinder::WrongResult {
  WrongResult(const CheckedStep& checked, size_t result)
      : expected(checked.checks[result].expected),
        actual(*checked.step->results[result].tensor()),
        steps(steps_of(*expected.derivation)) {}

  std::vector<const Derivation*> leaves(Derivation::Kind kind) const {
    std::vector<const Derivation*> found = steps;
    std::erase_if(found, [&](const Derivation* step) {
      return step->kind != kind || !std::holds_alternative<Tensor>(step->value);
    });
    return found;
  }

  const TrackedValue& expected;
  const Tensor& actual;
  std::vector<const Derivation*> steps;
};

void CauseFinder::remember(const CheckedStep& checked) {
  constexpr size_t kRemembered = 256;
  if (evidence_ != nullptr || checked.site == nullptr) return;
  for (const TrackedValue& result : checked.step->results) {
    if (!result.is(Derivation::Kind::Traced)) continue;
    recent_.push_back({*result.tensor(), &checked.step->node(), checked.site->instruction});
    if (recent_.size() > kRemembered) recent_.pop_front();
  }
}

// Compiling with etlens is no remedy for a model with delegates, which it would lose.
Cause CauseFinder::state_cause(const std::string& names, std::string_view start) const {
  const bool delegates =
      !sites_.units().empty() || (evidence_ != nullptr && evidence_->has_delegates());
  return {Cause::Kind::State,
          format("The buffer {} starts as {}, because its initial value was dropped at export. "
                 "Export with InitializedMutableBufferPass{}.",
                 names, start, delegates ? "" : ", or compile with etlens"),
          names};
}

std::optional<Cause> CauseFinder::misread_input(const WrongResult& wrong) const {
  for (const Derivation* input : wrong.leaves(Derivation::Kind::Input)) {
    const std::vector<Tensor> misread = misreadings_of(std::get<Tensor>(input->value));
    for (size_t i = 0; i < misread.size(); ++i) {
      if (!checker_.is_explained_by(replacing(input, misread[i]), wrong.expected, wrong.actual)) {
        continue;
      }
      constexpr std::array<std::string_view, 2> kLayouts = {"channels-last", "contiguous"};
      return Cause{Cause::Kind::Layout,
                   format("Input {} was passed as {} data, but the method reads it as {}, and the "
                          "runtime does not check. Reorder it before the call.",
                          input->index, kLayouts[i], kLayouts[1 - i]),
                   format("input {}", input->index)};
    }
  }
  return std::nullopt;
}

std::optional<Cause> CauseFinder::dropped_state(const WrongResult& wrong) const {
  std::vector<std::string_view> names;
  for (const Derivation* state : wrong.leaves(Derivation::Kind::InitialState)) {
    if (typical_magnitude(std::get<Tensor>(state->value)) != 0) names.push_back(state->name);
  }
  const auto zeroing = [](const Derivation& step, Value value) -> Value {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (step.kind != Derivation::Kind::InitialState || tensor == nullptr) return value;
    return Tensor::zeros(tensor->dtype, tensor->sizes);
  };
  if (names.empty() || !checker_.is_explained_by(zeroing, wrong.expected, wrong.actual)) return {};
  return state_cause(join(names), "zeros");
}

std::optional<Cause> CauseFinder::overwritten_operand(const WrongResult& wrong) const {
  constexpr size_t kLongestTrial = 16;  // Each trial runs the whole derivation.
  if (wrong.steps.size() > kLongestTrial) return std::nullopt;
  for (const Derivation* operand : wrong.steps) {
    const auto* original = std::get_if<Tensor>(&operand->value);
    if (original == nullptr || operand->kind == Derivation::Kind::Weight) continue;
    for (auto later = recent_.rbegin(); later != recent_.rend(); ++later) {
      if (later->tensor.data == original->data) break;
      if (later->tensor.nbytes() == 0 || !original->is_contiguous()) continue;
      const Tensor mixed = original->clone();
      std::memcpy(mixed.data, later->tensor.data, std::min(mixed.nbytes(), later->tensor.nbytes()));
      if (!checker_.is_explained_by(replacing(operand, mixed), wrong.expected, wrong.actual)) {
        continue;
      }
      return Cause{
          Cause::Kind::Overwritten,
          format("It read the result of {} (instruction {}) in place of an operand, so the "
                 "memory plan seems to put both on the same bytes. `etlens verify` on the "
                 "program will tell.",
                 later->node->name, later->instruction),
          later->node->name, later->instruction};
    }
  }
  return std::nullopt;
}

std::optional<Cause> CauseFinder::faulty_backend(const CheckedStep& checked, size_t result) const {
  const InstructionRun* run = checked.run;
  if (run == nullptr || !run->opened || run->shows_inside()) return std::nullopt;
  const Check& check = checked.checks[result];
  const std::vector<Value>& outputs = run->opened->outputs();
  const size_t from_end = run->entry.values.size() - check.argument;
  if (from_end > outputs.size() || check.expected.tensor() == nullptr) return std::nullopt;
  const Tensor ours = as_tensor(outputs[outputs.size() - from_end]).value();
  const Dims& sizes = check.expected.tensor()->sizes;
  const bool is_blob_right =
      ours.numel() == element_count(sizes) && !checker_(check.expected, ours.reshaped(sizes));
  return Cause{
      Cause::Kind::Backend,
      format("Run here on the inputs that the call logged, its blob {} the traced result. So "
             "the backend itself is the suspect, or its build for that device, unless "
             "another program was traced.",
             is_blob_right ? "agrees with the graph, and does not give" : "does not give"),
      std::string(run->opened->backend()), run->entry.instruction};
}

std::optional<Cause> CauseFinder::proven_cause(const CheckedStep& checked, size_t result) const {
  const WrongResult wrong(checked, result);
  const ChangedWeight* weight =
      evidence_ != nullptr ? evidence_->changed_weight(checked, result) : nullptr;
  if (weight != nullptr && weight->in_program && !checked.output &&
      weight->reader == checked.step->placed.node) {
    const Alteration change =
        replacing(checked.step->operands[weight->operand]->derivation.get(), *weight->in_program);
    if (checker_.is_explained_by(change, wrong.expected, wrong.actual)) return weight->cause;
  }
  if (auto cause = dropped_state(wrong)) return cause;
  return misread_input(wrong);
}

std::optional<Cause> CauseFinder::likely_cause(const CheckedStep& checked, size_t result) const {
  if (auto cause = proven_cause(checked, result)) return cause;
  const WrongResult wrong(checked, result);
  if (evidence_ == nullptr) {
    if (auto cause = overwritten_operand(wrong)) return cause;
    return copied_weight(wrong.expected);
  }
  if (const auto* weight = evidence_->changed_weight(checked, result)) return weight->cause;
  const auto reader =
      checked.site != nullptr ? std::optional(checked.site->instruction) : std::nullopt;
  if (auto cause = evidence_->overwrite_before(reader)) return cause;
  if (auto cause = faulty_backend(checked, result)) return cause;
  const std::vector<const Derivation*> state = wrong.leaves(Derivation::Kind::InitialState);
  if (state.empty() || !evidence_->has_state_without_value()) return copied_weight(wrong.expected);
  return state_cause(join(state, ", ", [](const Derivation* each) { return each->name; }),
                     "whatever its memory holds");
}

const ChangedWeight* ProgramEvidence::changed_weight(const CheckedStep& checked,
                                                     size_t result) const {
  if (changed_weights_.empty()) return nullptr;
  std::unordered_set<const Node*> readers;
  if (!checked.output) readers.insert(checked.step->placed.node);
  if (const TrackedValue& expected = checked.checks[result].expected; expected.is_known()) {
    for (const Derivation* step : steps_of(*expected.derivation)) readers.insert(step->placed.node);
  }
  const auto found = std::ranges::find_if(
      changed_weights_, [&](const ChangedWeight& each) { return readers.contains(each.reader); });
  return found != changed_weights_.end() ? &*found : nullptr;
}

const MemoryUse& ProgramEvidence::memory() {
  if (!memory_) {
    evidence_ = gather_evidence(*build_.program, method_, build_.record);
    memory_ = memory_use_of(method_, evidence_.hints);
  }
  return *memory_;
}

std::optional<Cause> ProgramEvidence::overwrite_before(std::optional<int32_t> reader) {
  constexpr std::string_view kRemedy = "`etlens plan -o` writes the program with a sound plan.";
  const MemoryUse& use = memory();
  const auto named = [&](ValueId id) {
    return describe_value(method_, evidence_, use.accesses, id);
  };
  const std::vector<ValueId>& reads =
      reader ? use.accesses.by_instruction.at(*reader).reads : method_.outputs;
  const auto is_read = [&](ValueId id) { return std::ranges::count(reads, id) > 0; };
  // The last write is the one whose bytes were read.
  for (auto each = use.collisions.rbegin(); each != use.collisions.rend(); ++each) {
    const bool is_earlier = !reader || each->instruction <= *reader;
    if (each->reader != reader && !(is_earlier && is_read(each->live_value))) continue;
    Cause cause{Cause::Kind::Overwritten,
                format("The memory plan is unsound: {}. {}", describe(*each, named), kRemedy)};
    if (each->instruction < 0) return cause;
    const Attribution& writer = evidence_.attribution.instructions[each->instruction];
    cause.name = writer.node != nullptr ? writer.node->name : writer.op;
    cause.instruction = each->instruction;
    return cause;
  }
  for (const ValueId view : use.misplaced_views) {
    if (!is_read(use.accesses.base[view]) && !is_read(view)) continue;
    return Cause{Cause::Kind::Overwritten,
                 format("The memory plan is unsound: value {} is a view of {}, but does not lie on "
                        "its bytes. {}",
                        view, named(use.accesses.base[view]), kRemedy),
                 format("value {}", view), reader};
  }
  return std::nullopt;
}

bool ProgramEvidence::has_delegates() const {
  return std::ranges::any_of(build_.program->methods,
                             [](const Method& method) { return !method.delegates.empty(); });
}

bool ProgramEvidence::has_state_without_value() {
  return std::ranges::any_of(memory().accesses.state,
                             [&](ValueId id) { return !method_.tensor(id)->has_contents(); });
}

}  // namespace etlens::comparing
