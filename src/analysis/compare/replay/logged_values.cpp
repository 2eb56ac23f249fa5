#include <cmath>

#include <etlens/analysis/compare/replay/logged_values.h>
#include <etlens/analysis/compare/values/nearest_layout.h>

namespace etlens::comparing {
namespace {

// The unclaimed logged tensors from `first` to `end` that could be `tracked`: those of its shape,
// or if there are none, those with as many elements.
std::vector<LoggedResult> candidates_for(const TrackedValue& tracked, const TensorType* type,
                                         const InstructionRun& run, size_t first, size_t end) {
  if (type == nullptr) return {};
  std::optional<Dims> sizes;
  if (is_static(*type)) sizes = largest_sizes(*type);
  if (tracked.tensor() != nullptr) sizes = tracked.tensor()->sizes;
  std::vector<LoggedResult> alike;
  std::vector<LoggedResult> reshaped;
  for (size_t i = first; i < end; ++i) {
    const auto* tensor = std::get_if<Tensor>(&run.entry.values[i]);
    if (run.is_claimed[i] || tensor == nullptr || !tensor->has_data()) continue;
    if (tensor->dtype != type->dtype) continue;
    if (sizes ? tensor->sizes == *sizes : type->admits(tensor->sizes)) {
      alike.push_back({*tensor, i});
    } else if (sizes && element_count(*sizes) == tensor->numel()) {
      reshaped.push_back({tensor->reshaped(*sizes), i});
    }
  }
  return alike.empty() ? reshaped : alike;
}

size_t first_output_of(const DelegateUnit& unit, const InstructionRun& run) {
  const size_t count = run.entry.values.size();
  return count - std::min(count, unit.logged_outputs);
}

std::optional<LoggedResult> delegate_result(const TrackedValue& tracked, const TensorType* type,
                                            const DelegateUnit& unit, const InstructionRun& run) {
  const size_t first = first_output_of(unit, run);
  const size_t end = run.entry.values.size();
  std::vector<LoggedResult> candidates = candidates_for(tracked, type, run, first, end);
  if (candidates.empty()) {
    // If the call has just one output, then this is it, and its shape is wrong.
    const auto* lone = end - first == 1 ? std::get_if<Tensor>(&run.entry.values[first]) : nullptr;
    if (lone == nullptr || !lone->has_data() || unit.outputs.size() != 1 || type == nullptr ||
        lone->dtype != type->dtype) {
      return std::nullopt;
    }
    candidates.push_back({*lone, first});
  }
  LoggedResult best = candidates.front();
  if (candidates.size() > 1 && tracked.tensor() != nullptr) {
    double least = INFINITY;
    for (const LoggedResult& candidate : candidates) {
      const double error = deviation_between(*tracked.tensor(), candidate.tensor).mse;
      if (error < least) std::tie(best, least) = std::pair(candidate, error);
    }
  }
  // If the graph needs more outputs than the call has, a pass changed it after the record was
  // taken.
  const bool has_room = unit.outputs.size() <= unit.logged_outputs;
  best.is_uncertain = !has_room || (candidates.size() > 1 && !tracked.is_known());
  return best;
}

}  // namespace

bool LogCursor::read_ahead() {
  while (LogEntry* entry = log_.next()) {
    if (entry->failure) failed_ = *entry;
    if (entry->instruction == LogEntry::kOutputs) outputs_ = std::move(entry->values);
    if (sites_.first_node_of(entry->instruction) == nullptr) continue;
    ahead_.push_back(std::move(*entry));
    return true;
  }
  return false;
}

InstructionRun* LogCursor::run_of(const Node& node, int32_t instruction) {
  if (sites_.first_node_of(instruction) == &node && !current_.contains(instruction)) {
    for (size_t i = 0; i < ahead_.size() || read_ahead(); ++i) {
      if (ahead_[i].instruction != instruction) continue;
      const size_t count = ahead_[i].values.size();
      current_[instruction] = {std::move(ahead_[i]), std::vector<bool>(count)};
      ahead_.erase(ahead_.begin() + static_cast<ptrdiff_t>(i));
      break;
    }
  }
  const auto found = current_.find(instruction);
  return found != current_.end() ? &found->second : nullptr;
}

void LogCursor::done_with(const Node& node) {
  const NodeSite* site = sites_.site_of(&node);
  if (site == nullptr) return;
  for (const int32_t instruction : site->instructions()) {
    if (sites_.last_node_of(instruction) == &node) current_.erase(instruction);
  }
}

bool LogCursor::enters(const Graph& body) {
  if (ahead_.empty() && !read_ahead()) return false;
  const Node* next = sites_.first_node_of(ahead_.front().instruction);
  bool is_inside = false;
  body.for_each_node([&](const Node& node, const Graph&) { is_inside |= &node == next; });
  return is_inside;
}

std::vector<Value> LogCursor::finish() {
  while (read_ahead()) ahead_.clear();
  return std::move(outputs_);
}

Tensor shaped_like(const Tensor& logged, const TrackedValue& tracked) {
  const Tensor* known = tracked.tensor();
  const bool is_alike = known != nullptr && known->numel() == 1 && logged.numel() == 1;
  return is_alike ? logged.reshaped(known->sizes) : logged;
}

std::optional<LoggedResult> logged_result(const Step& step, size_t result, const NodeSite& site,
                                          const DelegateUnit* unit, const InstructionRun& run) {
  const std::string_view name = value_names(step.node().outputs)[result];
  const TensorType* type = step.placed.graph->type_of(name);
  const TrackedValue& tracked = step.results[result];
  if (unit != nullptr) {
    if (unit->outputs.contains(name)) return delegate_result(tracked, type, *unit, run);
    const bool may_be_output = unit->possible_outputs.contains(name) || !site.candidates.empty();
    auto possible = may_be_output && tracked.is_known() ? delegate_result(tracked, type, *unit, run)
                                                        : std::nullopt;
    if (possible) possible->is_uncertain = true;
    return possible;
  }
  const std::vector<Value>& values = run.entry.values;
  const bool is_wrapped = step.node().op.starts_with("higher_order.");
  if (site.kind == NodeSite::Kind::Kernel && values.size() == step.results.size() && !is_wrapped) {
    const auto* tensor = std::get_if<Tensor>(&values[result]);
    if (tensor == nullptr || !tensor->has_data()) return std::nullopt;
    return LoggedResult{shaped_like(*tensor, tracked), result};
  }
  std::vector<LoggedResult> candidates = candidates_for(tracked, type, run, 0, values.size());
  if (candidates.empty()) return std::nullopt;
  candidates.front().is_uncertain = site.kind == NodeSite::Kind::Unrelated || is_wrapped;
  return candidates.front();
}

ChosenSite choose_site(const Step& step, const NodeSite& site, LogCursor& cursor,
                       ToleranceChecker& checker) {
  // An unclaimed result that agrees wins, or else the nearest kernel result of the right shape.
  const TrackedValue& tracked = step.results.front();
  const TensorType* type = step.placed.graph->type_of(value_names(step.node().outputs).front());
  std::optional<ChosenSite> agreeing;
  ChosenSite fallback{site};
  double least_error = NAN;
  size_t fitting = 0;
  for (const int32_t candidate : site.candidates) {
    const DelegateUnit* unit = cursor.sites().unit_at(candidate);
    NodeSite trial{unit != nullptr ? NodeSite::Kind::Delegate : NodeSite::Kind::Kernel, candidate,
                   site.candidates};
    // Even after a match, each candidate's run must be taken from the log.
    const InstructionRun* run = cursor.run_of(step.node(), candidate);
    if (unit != nullptr && fallback.site.kind != NodeSite::Kind::Delegate) fallback.site = trial;
    if (run == nullptr || agreeing) continue;
    if (run->entry.failure && candidate == site.instruction) agreeing = {trial, true};
    const std::optional<LoggedResult> logged = logged_result(step, 0, trial, unit, *run);
    if (!logged || run->is_claimed[logged->position]) continue;
    if (tracked.tensor() != nullptr && !checker.of_candidate(tracked, logged->tensor))
      agreeing = {trial, true};
    if (!site.has_own_kernel) continue;
    const bool fits = tracked.tensor() != nullptr
                          ? tracked.tensor()->sizes == logged->tensor.sizes
                          : type != nullptr && type->admits(logged->tensor.sizes);
    const double error = !fits ? INFINITY
                         : tracked.tensor() != nullptr
                             ? deviation_between(*tracked.tensor(), logged->tensor).mse
                             : 0;
    fitting += fits ? 1 : 0;
    if (fallback.shows_result && !(error < least_error)) continue;
    fallback = {trial, true};
    least_error = error;
  }
  // Without delegates, nothing has reordered the kernels.
  fallback.is_uncertain = fitting > 1 && !tracked.is_known() && !cursor.sites().units().empty();
  return agreeing.value_or(fallback);
}

InputEvidence bind_delegate_inputs(const Step& step, const DelegateUnit& unit,
                                   InstructionRun& run) {
  InputEvidence evidence;
  const std::vector<std::string_view> names = operand_names(step.node());
  for (size_t i = 0; i < names.size(); ++i) {
    TrackedValue& tracked = *step.operands[i];
    if (tracked.is_constant || unit.results.contains(names[i])) continue;
    if (!run.bound_names.insert(names[i]).second) continue;
    const std::vector<LoggedResult> candidates = candidates_for(
        tracked, step.placed.graph->type_of(names[i]), run, 0, first_output_of(unit, run));
    if (candidates.empty()) continue;

    const auto equal_to = [&](const Tensor& tensor) {
      return std::ranges::find_if(
          candidates, [&](const LoggedResult& each) { return same_bits(each.tensor, tensor); });
    };
    auto chosen = tracked.tensor() != nullptr ? equal_to(*tracked.tensor()) : candidates.end();
    const bool is_equal = chosen != candidates.end();
    if (is_equal) {
      evidence.confirmed |= tracked.inputs;
    } else if (tracked.is_certain()) {
      // An overwritten or misread operand keeps its right value, so that the result shows the
      // fault.
      if (!tracked.is(Derivation::Kind::Input)) continue;
      const auto is_logged = [&](const Tensor& each) { return equal_to(each) != candidates.end(); };
      if (std::ranges::any_of(misreadings_of(*tracked.tensor()), is_logged)) continue;
      evidence.contradicted |= tracked.inputs;
    }
    if (!is_equal) chosen = candidates.begin();
    run.is_claimed[chosen->position] = true;
    TrackedValue bound = TrackedValue::of({Derivation::Kind::Traced, chosen->tensor});
    bound.is_uncertain = !is_equal && candidates.size() > 1;
    bound.producer = tracked.producer;
    if (is_equal) bound.propagated = tracked.propagated;
    if (is_equal && bound.propagated.reference &&
        same_bits(*bound.propagated.reference, tracked.value)) {
      bound.propagated.reference = bound.value;
    }
    tracked = std::move(bound);
  }
  return evidence;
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
