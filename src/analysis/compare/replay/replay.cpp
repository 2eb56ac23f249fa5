#include <cmath>

#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/replay/logged_values.h>
#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {
namespace {

// Beyond it, freeing a derivation would take too much stack.
constexpr size_t kDeepestDerivation = 4000;

// All that a result takes over from its operands, whatever it is.
TrackedValue inherited_by(const Step& step) {
  TrackedValue tracked{.is_constant = !is_unrepeatable(step.node()), .producer = step.placed};
  for (const TrackedValue* operand : step.operands) {
    tracked.is_uncertain |= operand->is_uncertain;
    tracked.is_constant &= operand->is_constant;
    tracked.is_opaque |= operand->is_opaque;
    tracked.inputs |= operand->inputs;
    tracked.relative_error = std::max(tracked.relative_error, operand->relative_error);
    if (arithmetic_of(step.node()) == Rounding::Exact) {
      tracked.quantization_step = std::max(tracked.quantization_step, operand->quantization_step);
    }
    if (!tracked.propagated.non_finite_source)
      tracked.propagated.non_finite_source = operand->propagated.non_finite_source;
  }
  return tracked;
}

double least_epsilon_at(const NodeSite* site, const LogCursor* cursor) {
  const DelegateUnit* unit = site != nullptr ? cursor->sites().unit_at(site->instruction) : nullptr;
  return unit != nullptr && unit->may_use_half_precision() ? epsilon_of(DType::Float16) : 0;
}

}  // namespace

size_t first_output_in_program(const ExportedGraph& graph, size_t surplus) {
  const auto count = [&](PortRole::Kind kind) -> size_t {
    return std::count_if(graph.output_roles.begin(), graph.output_roles.end(),
                         [&](const PortRole& role) { return role.kind == kind; });
  };
  const bool trains = count(PortRole::Kind::Gradient) > 0;
  return trains ? std::min(surplus, count(PortRole::Kind::InputMutation)) : surplus;
}

Replay::Replay(const Setup& setup, const ToleranceChecker& checker, Evaluator& evaluator)
    : setup_(setup),
      checker_(checker),
      evaluator_(evaluator),
      walk_(setup.graph->graph, graph_inputs(), [cursor = setup.cursor](const Graph& body) {
        return cursor != nullptr && cursor->enters(body);
      }) {}

std::vector<TrackedValue> Replay::graph_inputs() const {
  std::vector<TrackedValue> values;
  size_t user_inputs = 0;
  std::set<std::string_view> state = setup_.graph->changed_buffers();
  if (const auto* shared = setup_.shared_buffers) state.insert(shared->begin(), shared->end());
  for (const PortRole& role : setup_.graph->input_roles) {
    TrackedValue& tracked = values.emplace_back();
    if (role.kind == PortRole::Kind::User) {
      const size_t index = user_inputs++;
      if (setup_.inputs == nullptr) continue;
      tracked = TrackedValue::of({Derivation::Kind::Input, (*setup_.inputs)[index], {}, index});
      continue;
    }
    const auto weight = setup_.weights->find(role.target);
    const bool is_state = state.contains(role.target);
    if (const auto kept = setup_.state->buffers.find(role.target);
        kept != setup_.state->buffers.end()) {
      tracked = kept->second;
    } else if (weight != setup_.weights->end() && weight->second.has_data()) {
      tracked =
          TrackedValue::of({is_state ? Derivation::Kind::InitialState : Derivation::Kind::Weight,
                            weight->second, role.target});
    } else {
      tracked.is_opaque = true;
    }
    tracked.is_uncertain |= is_state && setup_.state->is_uncertain;
  }
  return values;
}

CheckedStep* Replay::next() {
  if (current_.site != nullptr) setup_.cursor->done_with(current_.step->node());
  current_ = {};
  if (phase_ == Phase::Nodes) {
    if (Step* step = walk_.next()) {
      take(*step);
      return &current_;
    }
    end_call();
  }
  return phase_ == Phase::Outputs ? next_output() : nullptr;
}

void Replay::take(Step& step) {
  current_ = {&step, std::vector<Check>(step.results.size())};
  const NodeSite* site =
      setup_.cursor != nullptr ? setup_.cursor->sites().site_of(&step.node()) : nullptr;
  current_.site = site;
  if (site == nullptr) return compute(step);
  const std::vector<InstructionRun*> calls = enter_calls(step, *site);
  check_logged(step, *site);
  for (InstructionRun* call : calls) check_inside(step, *call);

  // Where it is unsure which call has the node, its readers may have had the other of the blob's
  // value and the logged one.
  const auto may_be_output = [&](const InstructionRun* call) {
    const DelegateUnit& unit = *setup_.cursor->sites().unit_at(call->entry.instruction);
    return !site->candidates.empty() ||
           unit.possible_outputs.contains(value_names(step.node().outputs)[0]);
  };
  for (const InstructionRun* call : calls) {
    double& relative_error = step.results[0].relative_error;
    if (may_be_output(call))
      relative_error = std::max(relative_error, 2 * call->opened->discrepancy());
  }
}

// Opens the calls that the node may lie in, and has it read the values that their blobs gave.
std::vector<InstructionRun*> Replay::enter_calls(Step& step, const NodeSite& site) {
  std::vector<InstructionRun*> calls;
  for (const int32_t instruction : site.instructions()) {
    const bool can_open =
        setup_.opener != nullptr && setup_.cursor->sites().unit_at(instruction) != nullptr;
    InstructionRun* run = can_open ? setup_.cursor->run_of(step.node(), instruction) : nullptr;
    if (run == nullptr) continue;
    if (!std::exchange(run->was_opened, true)) {
      try {
        run->opened = setup_.opener->open(run->entry);
      } catch (const Error& error) {
        current_.unopened =
            format("Instruction {} was taken as one unit: {}", instruction, error.what());
      }
      if (!run->shows_inside()) continue;
      run->logged = run->entry.values;
      const std::vector<Value>& outputs = run->opened->outputs();
      std::copy_backward(outputs.begin(), outputs.end(), run->entry.values.end());
    }
    if (!run->shows_inside()) continue;
    calls.push_back(run);
    const std::vector<std::string_view> names = operand_names(step.node());
    for (size_t i = 0; i < names.size() && site.candidates.empty(); ++i) {
      const auto inside = run->outputs_inside.find(names[i]);
      if (inside == run->outputs_inside.end()) continue;
      inside->second.propagated = step.operands[i]->propagated;
      step.operands[i] = &inside->second;
    }
  }
  return calls;
}

void Replay::check_inside(Step& step, InstructionRun& run) {
  const bool is_logged = current_.checks[0].outcome != Check::Outcome::Untraced;
  if (is_logged && current_.run != &run) return;
  const Tensor* expected =
      is_logged ? current_.checks[0].expected.tensor() : step.results[0].tensor();
  if (expected != nullptr && !current_.layer)
    current_.layer = run.opened->take_result(step.node(), *expected);
  if (!is_logged && current_.layer) {
    current_.run = &run;
    chosen_site_.site = {NodeSite::Kind::Delegate, run.entry.instruction};
    current_.site = &chosen_site_.site;
    return check(0, current_.layer->tensor, false);
  }
  const std::vector<std::string_view> names = value_names(step.node().outputs);
  for (size_t i = 0; i < names.size(); ++i) {
    if (current_.checks[i].outcome == Check::Outcome::Untraced) continue;
    TrackedValue& tracked = step.results[i];
    run.outputs_inside[names[i]] = tracked;
    const auto& logged = std::get<Tensor>(run.logged[current_.checks[i].argument]);
    tracked.value = logged.reshaped(tracked.tensor()->sizes);
    tracked.derivation = TrackedValue::of({Derivation::Kind::Traced, tracked.value}).derivation;
  }
}

void Replay::check_logged(Step& step, const NodeSite& site) {
  const bool is_ambiguous = !site.candidates.empty();
  if (is_ambiguous) {
    compute(step);
    chosen_site_ = choose_site(step, site, *setup_.cursor, checker_);
    current_.site = &chosen_site_.site;
    if (!chosen_site_.shows_result) return;
  }
  InstructionRun* run = setup_.cursor->run_of(step.node(), current_.site->instruction);
  const DelegateUnit* unit = setup_.cursor->sites().unit_at(current_.site->instruction);
  current_.run = run;
  if (!is_ambiguous) {
    if (run != nullptr && unit != nullptr) bind_delegate_inputs(*unit, *run, current_);
    if (is_needed(step)) compute(step);
  }
  if (run == nullptr) return;
  if (run->entry.failure) {
    phase_ = Phase::Failed;
    setup_.state->is_uncertain = true;
    return;
  }
  for (size_t i = 0; i < step.results.size(); ++i) {
    if (!step.is_used[i]) continue;
    const std::optional<LoggedResult> logged = logged_result(step, i, *current_.site, unit, *run);
    if (!logged) continue;
    check(i, logged->tensor, logged->is_uncertain || (is_ambiguous && chosen_site_.is_uncertain));
    current_.checks[i].argument = logged->position;
    // A view after it has the same elements, and may be the call's real output.
    const bool may_be_another = unit != nullptr && logged->is_uncertain;
    if (current_.checks[i].outcome != Check::Outcome::Untraced && !may_be_another) {
      run->is_claimed[logged->position] = true;
    }
  }
}

bool Replay::is_needed(const Step& step) {
  const auto reads_input = [](const TrackedValue* operand) { return operand->inputs.any(); };
  if (!setup_.probes_inputs || current_.run == nullptr) return true;
  if (current_.run->entry.values.empty()) return true;
  if (std::any_of(step.operands.begin(), step.operands.end(), reads_input)) return true;
  // A delegate call's other nodes matter only if it also reads an input, by way of another node.
  return current_.site->kind == NodeSite::Kind::Delegate &&
         std::all_of(step.operands.begin(), step.operands.end(),
                     [](const TrackedValue* operand) { return operand->is_constant; });
}

void Replay::compute(Step& step) {
  std::fill(step.results.begin(), step.results.end(), inherited_by(step));
  Derivation derivation{.kind = Derivation::Kind::Computed, .placed = step.placed};
  std::vector<Value> operands;
  for (const TrackedValue* operand : step.operands) {
    if (!operand->is_known()) return;
    operands.push_back(operand->value);
    derivation.operands.push_back(operand->derivation);
    derivation.depth = std::max(derivation.depth, operand->derivation->depth);
  }
  ++derivation.depth;

  std::vector<Value> values;
  try {
    require(!is_unrepeatable(step.node()), "no two runs of it need agree");
    values = evaluator_(step.placed, operands);
  } catch (const Error& error) {
    current_.evaluation_error = error.cause();
    for (TrackedValue& result : step.results) result.is_opaque = true;
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    TrackedValue& result = step.results[i];
    result.value = std::move(values[i]);
    const Tensor* tensor = result.tensor();
    derivation.index = i;
    derivation.rounding = tensor == nullptr
                              ? 0
                              : rounding_of(step.node(), operands, *tensor,
                                            least_epsilon_at(current_.site, setup_.cursor));
    result.derivation = std::make_shared<const Derivation>(derivation);
    if (is_dequantize(step.node()) && !result.is_constant &&
        step.operands[0]->is(Derivation::Kind::Computed)) {
      result.quantization_step = number_argument(step.node(), "scale").value_or(0);
    }
    // Errors of different operators are unrelated, so their squares add up.
    result.relative_error = std::hypot(result.relative_error, derivation.rounding);
    if (derivation.depth > kDeepestDerivation) result.detach();
  }
}

void Replay::check(size_t result, const Tensor& traced, bool is_uncertain) {
  const Step& step = *current_.step;
  TrackedValue& tracked = current_.step->results[result];
  Check& check = current_.checks[result];
  check.expected = tracked;
  if (!tracked.is_known() || !as_tensor(tracked.value)) {
    check.outcome = tracked.is_opaque ? Check::Outcome::Skipped : Check::Outcome::Unchecked;
  } else {
    check.mismatch =
        is_uncertain ? checker_.of_candidate(tracked, traced) : checker_(tracked, traced);
    const Tensor* source = step.operands.empty() ? nullptr : step.operands[0]->tensor();
    if (check.mismatch.count > 0 && traced.dtype == DType::Int64 && source != nullptr &&
        !current_.output && pick_equal_elements(step.node(), *source, *tracked.tensor(), traced)) {
      current_.has_tie = true;
      check.mismatch = {};
    }
    if (check.mismatch && is_uncertain) {
      check = {};  // It is some other value.
      return;
    }
    check.outcome = !check.mismatch        ? Check::Outcome::Agrees
                    : tracked.is_uncertain ? Check::Outcome::Unchecked
                                           : Check::Outcome::Differs;
  }
  tracked = TrackedValue::of({Derivation::Kind::Traced, traced});
  tracked.is_uncertain = is_uncertain && check.outcome != Check::Outcome::Agrees;
  tracked.is_constant = check.expected.is_constant;
  tracked.producer = step.placed;
}

void Replay::end_call() {
  phase_ = Phase::Outputs;
  if (setup_.cursor != nullptr) {
    logged_outputs_ = setup_.cursor->finish();
    if (setup_.cursor->failed()) phase_ = Phase::Failed;
  }
  setup_.state->is_uncertain = phase_ == Phase::Failed;
  if (phase_ == Phase::Failed) return;
  std::vector<TrackedValue>& values = walk_.outputs();
  const std::vector<PortRole>& roles = setup_.graph->output_roles;
  for (size_t i = 0; i < values.size() && i < roles.size(); ++i) {
    // Only some graphs of a training step list its parameters, which it returns unchanged.
    if (roles[i].kind == PortRole::Kind::TrainedParameter) continue;
    if (roles[i].is_returned()) outputs_.push_back(std::move(values[i]));
    if (roles[i].kind != PortRole::Kind::BufferMutation) continue;
    TrackedValue& kept = setup_.state->buffers[roles[i].target] = std::move(values[i]);
    kept.detach();
    kept.is_constant = false;
    kept.propagated.non_finite_source = kept.propagated.drift_source =
        std::nullopt;  // Suspects last for one call.
  }
}

CheckedStep* Replay::next_output() {
  if (outputs_checked_ > 0) outputs_[outputs_checked_ - 1] = output_step_.results[0];
  if (outputs_checked_ == outputs_.size()) return nullptr;
  const size_t index = outputs_checked_++;
  TrackedValue& tracked = outputs_[index];
  output_step_ = {tracked.producer, {}, {&tracked}, {tracked}, {true}};
  current_ = {.step = &output_step_, .checks = {Check()}, .output = index};
  if (logged_outputs_.size() >= outputs_.size()) {
    const size_t first =
        first_output_in_program(*setup_.graph, logged_outputs_.size() - outputs_.size());
    const auto logged = as_tensor(logged_outputs_[first + index]);
    if (logged && logged->has_data()) check(0, shaped_like(*logged, tracked), false);
    output_step_.results[0].propagated = tracked.propagated;
  }
  return &current_;
}

}  // namespace etlens::comparing
