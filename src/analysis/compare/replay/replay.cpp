#include <cmath>

#include <etlens/analysis/compare/logged_values.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/replay.h>

namespace etlens::comparing {
namespace {

// Beyond it, freeing a derivation would take too much stack.
constexpr size_t kDeepestDerivation = 4000;

// All that a result takes over from its operands, whatever it is.
Fact inherited_by(const Step& step) {
  Fact fact{.is_constant = !is_unrepeatable(step.node()), .producer = step.placed};
  for (const Fact* operand : step.operands) {
    fact.is_guess |= operand->is_guess;
    fact.is_constant &= operand->is_constant;
    fact.is_opaque |= operand->is_opaque;
    fact.inputs |= operand->inputs;
    fact.slack = std::max(fact.slack, operand->slack);
    if (arithmetic_of(step.node()) == Arithmetic::Exact) {
      fact.step = std::max(fact.step, operand->step);
    }
    if (!fact.lineage.birth) fact.lineage.birth = operand->lineage.birth;
  }
  return fact;
}

double least_epsilon_at(const NodeSite* site, const NodeFeed* feed) {
  const DelegateUnit* unit = site != nullptr ? feed->sites().unit_at(site->instruction) : nullptr;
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

Replay::Replay(const Setup& setup, const Judge& judge, Evaluator& evaluator)
    : setup_(setup),
      judge_(judge),
      evaluator_(evaluator),
      walk_(setup.graph->graph, graph_inputs(), [feed = setup.feed](const Graph& body) {
        return feed != nullptr && feed->enters(body);
      }) {}

std::vector<Fact> Replay::graph_inputs() const {
  std::vector<Fact> facts;
  size_t user_inputs = 0;
  std::set<std::string_view> state = setup_.graph->changed_buffers();
  if (const auto* shared = setup_.shared_buffers) state.insert(shared->begin(), shared->end());
  for (const PortRole& role : setup_.graph->input_roles) {
    Fact& fact = facts.emplace_back();
    if (role.kind == PortRole::Kind::User) {
      const size_t index = user_inputs++;
      if (setup_.inputs == nullptr) continue;
      fact = Fact::of({Derivation::Kind::Input, (*setup_.inputs)[index], {}, index});
      continue;
    }
    const auto weight = setup_.weights->find(role.target);
    const bool is_state = state.contains(role.target);
    if (const auto kept = setup_.state->buffers.find(role.target);
        kept != setup_.state->buffers.end()) {
      fact = kept->second;
    } else if (weight != setup_.weights->end() && weight->second.has_data()) {
      fact = Fact::of({is_state ? Derivation::Kind::InitialState : Derivation::Kind::Weight,
                       weight->second, role.target});
    } else {
      fact.is_opaque = true;
    }
    fact.is_guess |= is_state && setup_.state->is_doubtful;
  }
  return facts;
}

CheckedStep* Replay::next() {
  if (current_.site != nullptr) setup_.feed->done_with(current_.step->node());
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
      setup_.feed != nullptr ? setup_.feed->sites().site_of(&step.node()) : nullptr;
  current_.site = site;
  if (site == nullptr) return compute(step);
  const std::vector<Observation*> calls = enter_calls(step, *site);
  check_logged(step, *site);
  for (Observation* call : calls) check_inside(step, *call);

  // Where it is unsure which call has the node, its readers may have had the other of the blob's
  // value and the logged one.
  const auto may_be_output = [&](const Observation* call) {
    const DelegateUnit& unit = *setup_.feed->sites().unit_at(call->executed.instruction);
    return !site->rivals.empty() ||
           unit.possible_outputs.contains(value_names(step.node().outputs)[0]);
  };
  for (const Observation* call : calls) {
    double& slack = step.results[0].slack;
    if (may_be_output(call)) slack = std::max(slack, 2 * call->opened->discrepancy());
  }
}

// Opens the calls that the node may lie in, and has it read the values that their blobs gave.
std::vector<Observation*> Replay::enter_calls(Step& step, const NodeSite& site) {
  std::vector<Observation*> calls;
  for (const int32_t instruction : site.instructions()) {
    const bool can_open =
        setup_.opener != nullptr && setup_.feed->sites().unit_at(instruction) != nullptr;
    Observation* seen = can_open ? setup_.feed->observe(step.node(), instruction) : nullptr;
    if (seen == nullptr) continue;
    if (!std::exchange(seen->was_opened, true)) {
      try {
        seen->opened = setup_.opener->open(seen->executed);
      } catch (const Error& error) {
        current_.unopened =
            format("Instruction {} was taken as one unit: {}", instruction, error.what());
      }
      if (!seen->shows_inside()) continue;
      seen->logged = seen->executed.values;
      const std::vector<Value>& outputs = seen->opened->outputs();
      std::copy_backward(outputs.begin(), outputs.end(), seen->executed.values.end());
    }
    if (!seen->shows_inside()) continue;
    calls.push_back(seen);
    const std::vector<std::string_view> names = operand_names(step.node());
    for (size_t i = 0; i < names.size() && site.rivals.empty(); ++i) {
      const auto inside = seen->outputs_inside.find(names[i]);
      if (inside == seen->outputs_inside.end()) continue;
      inside->second.lineage = step.operands[i]->lineage;
      step.operands[i] = &inside->second;
    }
  }
  return calls;
}

void Replay::check_inside(Step& step, Observation& seen) {
  const bool is_logged = current_.checks[0].outcome != Check::Outcome::Untraced;
  if (is_logged && current_.observation != &seen) return;
  const Tensor* expected =
      is_logged ? current_.checks[0].expected.tensor() : step.results[0].tensor();
  if (expected != nullptr && !current_.layer)
    current_.layer = seen.opened->take_result(step.node(), *expected);
  if (!is_logged && current_.layer) {
    current_.observation = &seen;
    chosen_site_.site = {NodeSite::Kind::Delegate, seen.executed.instruction};
    current_.site = &chosen_site_.site;
    return check(0, current_.layer->tensor, false);
  }
  const std::vector<std::string_view> names = value_names(step.node().outputs);
  for (size_t i = 0; i < names.size(); ++i) {
    if (current_.checks[i].outcome == Check::Outcome::Untraced) continue;
    Fact& fact = step.results[i];
    seen.outputs_inside[names[i]] = fact;
    const auto& logged = std::get<Tensor>(seen.logged[current_.checks[i].argument]);
    fact.value = logged.reshaped(fact.tensor()->sizes);
    fact.derivation = Fact::of({Derivation::Kind::Traced, fact.value}).derivation;
  }
}

void Replay::check_logged(Step& step, const NodeSite& site) {
  const bool has_rivals = !site.rivals.empty();
  if (has_rivals) {
    compute(step);
    chosen_site_ = choose_among_rivals(step, site, *setup_.feed, judge_);
    current_.site = &chosen_site_.site;
    if (!chosen_site_.shows_result) return;
  }
  Observation* seen = setup_.feed->observe(step.node(), current_.site->instruction);
  const DelegateUnit* unit = setup_.feed->sites().unit_at(current_.site->instruction);
  current_.observation = seen;
  if (!has_rivals) {
    if (seen != nullptr && unit != nullptr) bind_delegate_inputs(*unit, *seen, current_);
    if (is_needed(step)) compute(step);
  }
  if (seen == nullptr) return;
  if (seen->executed.failure) {
    phase_ = Phase::Failed;
    setup_.state->is_doubtful = true;
    return;
  }
  for (size_t i = 0; i < step.results.size(); ++i) {
    if (!step.is_used[i]) continue;
    const std::optional<LoggedResult> logged = logged_result(step, i, *current_.site, unit, *seen);
    if (!logged) continue;
    check(i, logged->tensor, logged->is_guess || (has_rivals && chosen_site_.is_guess));
    current_.checks[i].argument = logged->position;
    // A view after it has the same elements, and may be the call's real output.
    const bool may_be_another = unit != nullptr && logged->is_guess;
    if (current_.checks[i].outcome != Check::Outcome::Untraced && !may_be_another) {
      seen->is_claimed[logged->position] = true;
    }
  }
}

bool Replay::is_needed(const Step& step) {
  const auto reads_input = [](const Fact* operand) { return operand->inputs.any(); };
  if (!setup_.probes_inputs || current_.observation == nullptr) return true;
  if (current_.observation->executed.values.empty()) return true;
  if (std::any_of(step.operands.begin(), step.operands.end(), reads_input)) return true;
  // A delegate call's other nodes matter only if it also reads an input, by way of another node.
  return current_.site->kind == NodeSite::Kind::Delegate &&
         std::all_of(step.operands.begin(), step.operands.end(),
                     [](const Fact* operand) { return operand->is_constant; });
}

void Replay::compute(Step& step) {
  std::fill(step.results.begin(), step.results.end(), inherited_by(step));
  Derivation derivation{.kind = Derivation::Kind::Computed, .placed = step.placed};
  std::vector<Value> operands;
  for (const Fact* operand : step.operands) {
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
    current_.obstacle = error.cause();
    for (Fact& result : step.results) result.is_opaque = true;
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    Fact& result = step.results[i];
    result.value = std::move(values[i]);
    const Tensor* tensor = result.tensor();
    derivation.index = i;
    derivation.rounding = tensor == nullptr
                              ? 0
                              : rounding_of(step.node(), operands, *tensor,
                                            least_epsilon_at(current_.site, setup_.feed));
    result.derivation = std::make_shared<const Derivation>(derivation);
    if (is_dequantize(step.node()) && !result.is_constant &&
        step.operands[0]->is(Derivation::Kind::Computed)) {
      result.step = number_argument(step.node(), "scale").value_or(0);
    }
    // Errors of different operators are unrelated, so their squares add up.
    result.slack = std::hypot(result.slack, derivation.rounding);
    if (derivation.depth > kDeepestDerivation) result.settle();
  }
}

void Replay::check(size_t result, const Tensor& traced, bool is_guess) {
  const Step& step = *current_.step;
  Fact& fact = current_.step->results[result];
  Check& check = current_.checks[result];
  check.expected = fact;
  if (!fact.is_known() || !as_tensor(fact.value)) {
    check.outcome = fact.is_opaque ? Check::Outcome::Skipped : Check::Outcome::Unchecked;
  } else {
    check.mismatch = is_guess ? judge_.of_candidate(fact, traced) : judge_(fact, traced);
    const Tensor* source = step.operands.empty() ? nullptr : step.operands[0]->tensor();
    if (check.mismatch.count > 0 && traced.dtype == DType::Int64 && source != nullptr &&
        !current_.output && pick_equal_elements(step.node(), *source, *fact.tensor(), traced)) {
      current_.has_tie = true;
      check.mismatch = {};
    }
    if (check.mismatch && is_guess) {
      check = {};  // It is some other value.
      return;
    }
    check.outcome = !check.mismatch ? Check::Outcome::Agrees
                    : fact.is_guess ? Check::Outcome::Unchecked
                                    : Check::Outcome::Differs;
  }
  fact = Fact::of({Derivation::Kind::Traced, traced});
  fact.is_guess = is_guess && check.outcome != Check::Outcome::Agrees;
  fact.is_constant = check.expected.is_constant;
  fact.producer = step.placed;
}

void Replay::end_call() {
  phase_ = Phase::Outputs;
  if (setup_.feed != nullptr) {
    logged_outputs_ = setup_.feed->finish();
    if (setup_.feed->failed()) phase_ = Phase::Failed;
  }
  setup_.state->is_doubtful = phase_ == Phase::Failed;
  if (phase_ == Phase::Failed) return;
  std::vector<Fact>& facts = walk_.outputs();
  const std::vector<PortRole>& roles = setup_.graph->output_roles;
  for (size_t i = 0; i < facts.size() && i < roles.size(); ++i) {
    // Only some graphs of a training step list its parameters, which it returns unchanged.
    if (roles[i].kind == PortRole::Kind::TrainedParameter) continue;
    if (roles[i].is_returned()) outputs_.push_back(std::move(facts[i]));
    if (roles[i].kind != PortRole::Kind::BufferMutation) continue;
    Fact& kept = setup_.state->buffers[roles[i].target] = std::move(facts[i]);
    kept.settle();
    kept.is_constant = false;
    kept.lineage.birth = kept.lineage.drift = std::nullopt;  // Suspects last for one call.
  }
}

CheckedStep* Replay::next_output() {
  if (outputs_checked_ > 0) outputs_[outputs_checked_ - 1] = output_step_.results[0];
  if (outputs_checked_ == outputs_.size()) return nullptr;
  const size_t index = outputs_checked_++;
  Fact& fact = outputs_[index];
  output_step_ = {fact.producer, {}, {&fact}, {fact}, {true}};
  current_ = {.step = &output_step_, .checks = {Check()}, .output = index};
  if (logged_outputs_.size() >= outputs_.size()) {
    const size_t first =
        first_output_in_program(*setup_.graph, logged_outputs_.size() - outputs_.size());
    const auto logged = as_tensor(logged_outputs_[first + index]);
    if (logged && logged->has_data()) check(0, shaped_like(*logged, fact), false);
    output_step_.results[0].lineage = fact.lineage;
  }
  return &current_;
}

}  // namespace etlens::comparing
