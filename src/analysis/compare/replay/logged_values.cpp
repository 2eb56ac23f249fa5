#include <cmath>

#include <etlens/analysis/compare/logged_values.h>

namespace etlens::comparing {
namespace {

// The sizes of a value, from what is known of it, or else from its type.
std::optional<Dims> sizes_of(const Fact& fact, const TensorType& type) {
  if (const Tensor* tensor = fact.tensor()) return tensor->sizes;
  Dims sizes;
  for (const SymbolicSize& size : type.sizes) {
    if (!size.is_static()) return std::nullopt;
    sizes.push_back(size.value.value_or(0));
  }
  return sizes;
}

// The unclaimed tensors among the logged values from `first` to `end` that could be this value. If
// some have just its shape, those; else the ones with as many elements.
std::vector<LoggedResult> candidates_for(const Fact& fact, const TensorType* type,
                                         const Observation& seen, size_t first, size_t end) {
  if (type == nullptr) return {};
  const std::optional<Dims> sizes = sizes_of(fact, *type);
  std::vector<LoggedResult> alike;
  std::vector<LoggedResult> reshaped;
  for (size_t i = first; i < end; ++i) {
    const auto* tensor = std::get_if<Tensor>(&seen.executed.values[i]);
    if (seen.is_claimed[i] || tensor == nullptr || !tensor->has_data()) continue;
    if (tensor->dtype != type->dtype) continue;
    if (sizes ? tensor->sizes == *sizes : type->admits(tensor->sizes)) {
      alike.push_back({*tensor, i});
    } else if (sizes && element_count(*sizes) == tensor->numel()) {
      reshaped.push_back({tensor->reshaped(*sizes), i});
    }
  }
  return alike.empty() ? reshaped : alike;
}

size_t first_output_of(const DelegateUnit& unit, const Observation& seen) {
  const size_t count = seen.executed.values.size();
  return count - std::min(count, unit.logged_outputs);
}

std::optional<LoggedResult> delegate_result(const Fact& fact, const TensorType* type,
                                            const DelegateUnit& unit, const Observation& seen) {
  const size_t first = first_output_of(unit, seen);
  const size_t end = seen.executed.values.size();
  std::vector<LoggedResult> candidates = candidates_for(fact, type, seen, first, end);
  if (candidates.empty()) {
    // A lone output can be nothing else, so its shape is wrong.
    const auto* lone =
        end - first == 1 ? std::get_if<Tensor>(&seen.executed.values[first]) : nullptr;
    if (lone == nullptr || !lone->has_data() || unit.outputs.size() != 1 || type == nullptr ||
        lone->dtype != type->dtype) {
      return std::nullopt;
    }
    candidates.push_back({*lone, first});
  }
  LoggedResult best = candidates.front();
  if (candidates.size() > 1 && fact.tensor() != nullptr) {
    double least = INFINITY;
    for (const LoggedResult& candidate : candidates) {
      const double error = deviation_between(*fact.tensor(), candidate.tensor).mse;
      if (error < least) std::tie(best, least) = std::pair(candidate, error);
    }
  }
  // With more edges than outputs, a pass has changed the graph since the record was taken.
  const bool has_room = unit.outputs.size() <= unit.logged_outputs;
  best.is_guess = !has_room || (candidates.size() > 1 && !fact.is_known());
  return best;
}

}  // namespace

Dims without_ones(const Dims& sizes) {
  Dims kept;
  for (const int64_t size : sizes) {
    if (size != 1) kept.push_back(size);
  }
  return kept;
}

Tensor shaped_like(const Tensor& logged, const Fact& fact) {
  const Tensor* known = fact.tensor();
  const bool is_alike = known != nullptr && known->numel() == 1 && logged.numel() == 1;
  return is_alike ? logged.reshaped(known->sizes) : logged;
}

std::optional<LoggedResult> logged_result(const Step& step, size_t result, const NodeSite& site,
                                          const DelegateUnit* unit, const Observation& seen) {
  const std::string_view name = value_names(step.node().outputs)[result];
  const TensorType* type = step.placed.graph->type_of(name);
  const Fact& fact = step.results[result];
  if (unit != nullptr) {
    if (unit->outputs.contains(name)) return delegate_result(fact, type, *unit, seen);
    const bool may_be_output = unit->possible_outputs.contains(name) || !site.rivals.empty();
    auto possible =
        may_be_output && fact.is_known() ? delegate_result(fact, type, *unit, seen) : std::nullopt;
    if (possible) possible->is_guess = true;
    return possible;
  }
  const std::vector<Value>& values = seen.executed.values;
  const bool is_wrapped = step.node().op.starts_with("higher_order.");
  if (site.kind == NodeSite::Kind::Kernel && values.size() == step.results.size() && !is_wrapped) {
    const auto* tensor = std::get_if<Tensor>(&values[result]);
    if (tensor == nullptr || !tensor->has_data()) return std::nullopt;
    return LoggedResult{shaped_like(*tensor, fact), result};
  }
  std::vector<LoggedResult> candidates = candidates_for(fact, type, seen, 0, values.size());
  if (candidates.empty()) return std::nullopt;
  candidates.front().is_guess = site.kind == NodeSite::Kind::Unrelated || is_wrapped;
  return candidates.front();
}

ChosenSite choose_among_rivals(const Step& step, const NodeSite& site, NodeFeed& feed,
                               const Judge& judge) {
  // Of the kernels that are left: one that agrees, or else the nearest one of the right shape.
  const Fact& fact = step.results.front();
  const TensorType* type = step.placed.graph->type_of(value_names(step.node().outputs).front());
  std::optional<ChosenSite> agreeing;
  ChosenSite fallback{site};
  double least_error = NAN;
  size_t fitting = 0;
  for (const int32_t rival : site.rivals) {
    const DelegateUnit* unit = feed.sites().unit_at(rival);
    NodeSite trial{unit != nullptr ? NodeSite::Kind::Delegate : NodeSite::Kind::Kernel, rival,
                   site.rivals};
    const Observation* seen = feed.observe(step.node(), rival);  // Each must be taken from the log.
    if (unit != nullptr && fallback.site.kind != NodeSite::Kind::Delegate) fallback.site = trial;
    if (seen == nullptr || agreeing) continue;
    if (seen->executed.failure && rival == site.instruction) agreeing = {trial, true};
    const std::optional<LoggedResult> logged = logged_result(step, 0, trial, unit, *seen);
    if (!logged || seen->is_claimed[logged->position]) continue;
    if (fact.tensor() != nullptr && !judge.of_candidate(fact, logged->tensor))
      agreeing = {trial, true};
    if (!site.is_shown_by_a_rival) continue;
    const bool fits = fact.tensor() != nullptr
                          ? fact.tensor()->sizes == logged->tensor.sizes
                          : type != nullptr && type->admits(logged->tensor.sizes);
    const double error = !fits ? INFINITY
                         : fact.tensor() != nullptr
                             ? deviation_between(*fact.tensor(), logged->tensor).mse
                             : 0;
    fitting += fits ? 1 : 0;
    if (fallback.shows_result && !(error < least_error)) continue;
    fallback = {trial, true};
    least_error = error;
  }
  // Without delegates, nothing has reordered the kernels.
  fallback.is_guess = fitting > 1 && !fact.is_known() && !feed.sites().units().empty();
  return agreeing.value_or(fallback);
}

void bind_delegate_inputs(const DelegateUnit& unit, Observation& seen, CheckedStep& checked) {
  const Step& step = *checked.step;
  const std::vector<std::string_view> names = operand_names(step.node());
  for (size_t i = 0; i < names.size(); ++i) {
    Fact& fact = *step.operands[i];
    if (fact.is_constant || unit.results.contains(names[i])) continue;
    if (std::find(seen.bound_names.begin(), seen.bound_names.end(), names[i]) !=
        seen.bound_names.end()) {
      continue;
    }
    seen.bound_names.push_back(names[i]);
    const std::vector<LoggedResult> candidates = candidates_for(
        fact, step.placed.graph->type_of(names[i]), seen, 0, first_output_of(unit, seen));
    if (candidates.empty()) continue;

    const auto equal_to = [&](const Tensor& tensor) {
      return std::find_if(candidates.begin(), candidates.end(),
                          [&](const LoggedResult& each) { return same_bits(each.tensor, tensor); });
    };
    auto chosen = fact.tensor() != nullptr ? equal_to(*fact.tensor()) : candidates.end();
    const bool is_equal = chosen != candidates.end();
    if (is_equal) {
      checked.confirmed_inputs |= fact.inputs;
    } else if (fact.is_known() && !fact.is_guess) {
      // What was overwritten or misread stays as it should be, and the call's result shows it.
      if (!fact.is(Derivation::Kind::Input)) continue;
      const std::vector<Tensor> misread = misreadings_of(*fact.tensor());
      if (std::any_of(misread.begin(), misread.end(),
                      [&](const Tensor& each) { return equal_to(each) != candidates.end(); })) {
        continue;
      }
      checked.contradicted_inputs |= fact.inputs;
    }
    if (!is_equal) chosen = candidates.begin();
    seen.is_claimed[chosen->position] = true;
    Fact bound = Fact::of({Derivation::Kind::Traced, chosen->tensor});
    bound.is_guess = !is_equal && candidates.size() > 1;
    bound.producer = fact.producer;
    if (is_equal) bound.lineage = fact.lineage;
    if (is_equal && bound.lineage.reference && same_bits(*bound.lineage.reference, fact.value)) {
      bound.lineage.reference = bound.value;
    }
    fact = std::move(bound);
  }
}

std::vector<Tensor> misreadings_of(const Tensor& tensor) {
  if (tensor.rank() < 3 || without_ones(tensor.sizes).size() < 2) return {};
  Dims channels_last = identity_order(tensor.rank());
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());

  Tensor read_as_interleaved = tensor.clone();
  read_as_interleaved.strides = dense_strides(tensor.sizes, channels_last);

  Tensor interleaved = tensor;
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    interleaved.sizes[dim] = tensor.sizes[channels_last[dim]];
    interleaved.strides[dim] = tensor.strides[channels_last[dim]];
  }
  return {interleaved.clone().reshaped(tensor.sizes), read_as_interleaved};
}

}  // namespace etlens::comparing
