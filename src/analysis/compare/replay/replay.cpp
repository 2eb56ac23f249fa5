#include <cmath>

#include <etlens/analysis/compare/replay/logged_values.h>
#include <etlens/analysis/compare/replay/replay.h>

namespace etlens::comparing {
namespace {

// Freeing a deeper derivation would take too much stack.
constexpr size_t kDeepestDerivation = 4000;

// A result without its value, but with all that it inherits from its operands.
TrackedValue inherited_by(const Step& step) {
  TrackedValue tracked{.is_constant = !step.traits.is_unrepeatable, .producer = step.placed};
  for (const TrackedValue* operand : step.operands) {
    tracked.is_uncertain |= operand->is_uncertain;
    tracked.is_constant &= operand->is_constant;
    tracked.is_opaque |= operand->is_opaque;
    tracked.inputs |= operand->inputs;
    tracked.relative_error = std::max(tracked.relative_error, operand->relative_error);
    if (step.traits.rounding == Rounding::Exact) {
      tracked.quantization_step = std::max(tracked.quantization_step, operand->quantization_step);
    }
    AnomalyId& source = tracked.propagated.non_finite_source;
    if (!source) source = operand->propagated.non_finite_source;
  }
  return tracked;
}

}  // namespace

size_t first_output_in_program(const ExportedGraph& graph, size_t surplus) {
  const auto count = [&](PortRole::Kind kind) -> size_t {
    return std::ranges::count(graph.output_roles, kind, &PortRole::kind);
  };
  const bool trains = count(PortRole::Kind::Gradient) > 0;
  return trains ? std::min(surplus, count(PortRole::Kind::InputMutation)) : surplus;
}

std::vector<TrackedValue> initial_values(const ExportedGraph& graph, const TensorsByName& weights,
                                         const std::set<std::string_view>& state) {
  std::vector<TrackedValue> values;
  for (const PortRole& role : graph.input_roles) {
    TrackedValue& tracked = values.emplace_back();
    if (role.kind == PortRole::Kind::User) continue;
    const auto weight = weights.find(role.target);
    tracked.is_opaque = weight == weights.end() || !weight->second.has_data();
    if (tracked.is_opaque) continue;
    using enum Derivation::Kind;
    tracked = TrackedValue::of(
        {state.contains(role.target) ? InitialState : Weight, weight->second, role.target});
  }
  return values;
}

Replay::Replay(const Setup& setup, ToleranceChecker& checker, std::optional<LogCursor> log)
    : setup_(setup),
      checker_(checker),
      log_(std::move(log)),
      walk_(setup.graph->graph, graph_inputs(), operators(),
            [this](const Graph& body) { return log_ && log_->enters(body); }) {}

std::vector<TrackedValue> Replay::graph_inputs() const {
  std::set<std::string_view> state = setup_.graph->changed_buffers();
  state.insert(setup_.shared_buffers->begin(), setup_.shared_buffers->end());
  std::vector<TrackedValue> values = initial_values(*setup_.graph, *setup_.weights, state);
  for (size_t i = 0, user = 0; i < values.size(); ++i) {
    const PortRole& role = setup_.graph->input_roles[i];
    if (role.kind != PortRole::Kind::User) {
      const auto kept = setup_.state->buffers.find(role.target);
      if (kept != setup_.state->buffers.end()) values[i] = kept->second;
      values[i].is_uncertain |= setup_.state->is_uncertain && state.contains(role.target);
    } else if (setup_.inputs != nullptr) {
      values[i] = TrackedValue::of({Derivation::Kind::Input, (*setup_.inputs)[user], {}, user});
      ++user;
    }
  }
  return values;
}

Generator<CheckedStep> Replay::steps() {
  setup_.state->is_uncertain = true;  // Until the call is known to have ended.
  while (Step* step = walk_.next()) {
    const NodeSite* site = log_ ? log_->sites().site_of(&step->node()) : nullptr;
    current_ = CheckedStep();
    current_.step = step;
    current_.checks.resize(step->results.size());
    current_.site = site;
    site != nullptr ? check_node(*step, *site) : compute(*step);
    co_yield current_;
    if (current_.has_failed()) co_return;
    if (site != nullptr) log_->done_with(step->node());
  }
  std::vector<Value> logged;
  if (log_) logged = log_->finish();
  if (failed() != nullptr) co_return;
  keep_outputs_and_state();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    TrackedValue& output = outputs_[i];
    Step step{output.producer, {}, {&output}, std::vector(1, output), {true}};
    if (step.placed.node != nullptr) step.traits = {step.node(), operators()};
    current_ = CheckedStep();
    current_.step = &step;
    current_.checks.resize(1);
    current_.output = i;
    if (logged.size() >= outputs_.size()) {
      const size_t first = first_output_in_program(*setup_.graph, logged.size() - outputs_.size());
      const std::optional<Tensor> tensor = as_tensor(logged[first + i]);
      if (tensor && tensor->has_data()) check(0, shaped_like(*tensor, output), false);
      step.results[0].propagated = output.propagated;
    }
    co_yield current_;
    output = step.results[0];
  }
}

void Replay::check_node(Step& step, const NodeSite& site) {
  const std::vector<InstructionRun*> calls = enter_calls(step, site);
  check_logged(step, site);
  if (current_.has_failed()) return;
  for (InstructionRun* call : calls) check_inside(step, *call);

  // If the result may or may not leave its call, its readers may have had either the payload's
  // value or the logged one. So the gap between those two is allowed.
  for (const InstructionRun* call : calls) {
    const DelegateUnit& unit = *log_->sites().unit_at(call->entry.instruction);
    if (!site.candidates.empty() ||
        unit.possible_outputs.contains(value_names(step.node().outputs)[0])) {
      double& error = step.results[0].relative_error;
      error = std::max(error, 2 * call->opened->discrepancy());
    }
  }
}

// Runs the payloads of the delegate calls that the node may lie in, and points the step's operands
// at the values that they gave. Returns the calls whose payloads reproduce the log.
std::vector<InstructionRun*> Replay::enter_calls(Step& step, const NodeSite& site) {
  std::vector<InstructionRun*> calls;
  for (const int32_t instruction : site.instructions()) {
    const bool can_open =
        setup_.payloads != nullptr && log_->sites().unit_at(instruction) != nullptr;
    InstructionRun* run = can_open ? log_->run_of(step.node(), instruction) : nullptr;
    if (run == nullptr) continue;
    if (!std::exchange(run->was_opened, true)) {
      try {
        run->opened = OpenedCall::of(run->entry, *setup_.payloads);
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

// Checks the node against the payload's layer that ends in it. If the node is an output of the call
// instead, it has been checked, and gets its logged value back for readers outside the call.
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
    return check(0, current_.layer->tensor, current_.layer->is_uncertain);
  }
  const std::vector<std::string_view> names = value_names(step.node().outputs);
  for (size_t i = 0; i < names.size(); ++i) {
    if (current_.checks[i].outcome == Check::Outcome::Untraced) continue;
    TrackedValue& tracked = step.results[i];
    run.outputs_inside[names[i]] = tracked;
    const Tensor logged = as_tensor(run.logged[current_.checks[i].argument]).value();
    tracked.value = logged.reshaped(tracked.tensor()->sizes);
    tracked.derivation = TrackedValue::of({Derivation::Kind::Traced, tracked.value}).derivation;
  }
}

void Replay::check_logged(Step& step, const NodeSite& site) {
  const bool is_ambiguous = !site.candidates.empty();
  if (is_ambiguous) {
    compute(step);
    chosen_site_ = choose_site(step, site, *log_, checker_);
    current_.site = &chosen_site_.site;
    if (!chosen_site_.shows_result) return;
  }
  InstructionRun* run = log_->run_of(step.node(), current_.site->instruction);
  const DelegateUnit* unit = log_->sites().unit_at(current_.site->instruction);
  current_.run = run;
  if (!is_ambiguous) {
    if (run != nullptr && unit != nullptr)
      current_.inputs = bind_delegate_inputs(step, *unit, *run);
    if (is_needed(step)) compute(step);
  }
  if (run == nullptr || run->entry.failure) return;
  for (size_t i = 0; i < step.results.size(); ++i) {
    if (!step.is_used[i]) continue;
    const std::optional<LoggedResult> logged = logged_result(step, i, *current_.site, unit, *run);
    if (!logged) continue;
    check(i, logged->tensor, logged->is_uncertain || (is_ambiguous && chosen_site_.is_uncertain));
    current_.checks[i].argument = logged->position;
    // An uncertain output stays unclaimed: a later view has the same elements, and may be the real
    // one.
    const bool may_be_another = unit != nullptr && logged->is_uncertain;
    if (current_.checks[i].outcome != Check::Outcome::Untraced && !may_be_another) {
      run->is_claimed[logged->position] = true;
    }
  }
}

bool Replay::is_needed(const Step& step) {
  if (!setup_.probes_inputs || current_.run == nullptr || current_.run->entry.values.empty())
    return true;
  const auto reads_input = [](const TrackedValue* operand) { return operand->inputs.any(); };
  // A constant inside a delegate call is not logged, and a later node may combine it with an input.
  return std::ranges::any_of(step.operands, reads_input) ||
         (current_.site->kind == NodeSite::Kind::Delegate &&
          std::ranges::all_of(step.operands, &TrackedValue::is_constant));
}

void Replay::compute(Step& step) {
  std::ranges::fill(step.results, inherited_by(step));
  Derivation derivation{
      .kind = Derivation::Kind::Computed, .placed = step.placed, .traits = step.traits};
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
    require(!step.traits.is_unrepeatable, "no two runs of it need agree");
    values = checker_.evaluator()(step.placed, operands);
  } catch (const Error& error) {
    current_.evaluation_error = error.cause();
    for (TrackedValue& result : step.results) result.is_opaque = true;
    return;
  }
  const DelegateUnit* unit =
      current_.site != nullptr ? log_->sites().unit_at(current_.site->instruction) : nullptr;
  const double least_epsilon =
      unit != nullptr && unit->may_use_half_precision ? epsilon_of(DType::Float16) : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    TrackedValue& result = step.results[i];
    result.value = std::move(values[i]);
    const Tensor* tensor = result.tensor();
    derivation.index = i;
    derivation.rounding =
        tensor == nullptr ? 0 : rounding_of(derivation, operands, *tensor, least_epsilon);
    result.derivation = std::make_shared<const Derivation>(derivation);
    if (step.traits.is(Family::Dequantize) && !result.is_constant &&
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
        !current_.output && pick_equal_elements(step, *source, *tracked.tensor(), traced)) {
      current_.has_tie = true;
      check.mismatch = {};
    }
    if (check.mismatch && is_uncertain) {
      check = {};  // The logged tensor is some other value.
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

void Replay::keep_outputs_and_state() {
  setup_.state->is_uncertain = false;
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
    // Anomalies are numbered anew in each call.
    kept.propagated.non_finite_source = kept.propagated.drift_source = std::nullopt;
  }
}

}  // namespace etlens::comparing
