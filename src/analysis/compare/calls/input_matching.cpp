#include <etlens/analysis/compare/calls/input_matching.h>
#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/compare/replay/logged_values.h>

namespace etlens::comparing {
namespace {

// Whether other inputs would hardly give the same result: it comes of arithmetic, and is not
// uniform.
bool identifies_inputs(const CheckedStep& checked, const Tensor& result) {
  if (checked.output || !is_floating(result.dtype) || result.numel() == 0) return false;
  if (checked.step->traits.rounding == Rounding::Exact) return false;
  const ElementSummary summary = summarize_elements(result);
  return summary.min != summary.max;
}

// Every operator that reads the inputs must agree, or differ for a proven reason. Once an input is
// confirmed, an operator that differs on it is at fault itself.
bool reproduces(BuildCalls& build, const Call& call, const InputSet& set, MethodState state) {
  const std::unique_ptr<Replay> probe = build.open_probe(call, &set, state);
  const CauseFinder causes(build.checker(), call.method->evidence.get(), *call.sites);
  InputMask confirmed;
  InputMask doubted;
  bool has_evidence = false;
  while (const CheckedStep* checked = probe->next()) {
    if (checked->inputs.contradicted.any()) return false;
    confirmed |= checked->inputs.confirmed;
    has_evidence |= checked->has_failed() && !checked->evaluation_error.empty();
    for (size_t i = 0; i < checked->checks.size(); ++i) {
      const Check& check = checked->checks[i];
      if (check.expected.inputs.none()) continue;
      if (check.outcome == Check::Outcome::Agrees) {
        has_evidence = true;
        if (identifies_inputs(*checked, *checked->step->results[i].tensor())) {
          confirmed |= check.expected.inputs;
        }
      } else if (check.outcome == Check::Outcome::Differs) {
        (causes.proven_cause(*checked, i) ? confirmed : doubted) |= check.expected.inputs;
      }
    }
  }
  return (has_evidence || confirmed.any()) && (doubted & ~confirmed).none();
}

// The sets to try, in order: the user's set at the call's position, those that no call has taken,
// the user's others, and the stored ones. So calls on equal inputs get their own expected outputs.
std::vector<const InputSet*> candidates_for(const BuildCalls& build, const Call& call,
                                            size_t index) {
  std::vector<const InputSet*> sets;
  for (const InputSet& set : call.method->given_inputs) sets.push_back(&set);
  const auto rank = [&](const InputSet* set) {
    return set->position == call.position ? 0 : build.is_taken(set->position.value()) ? 2 : 1;
  };
  std::ranges::stable_sort(sets, {}, rank);
  const std::vector<InputSet>& stored = call.method->stored_inputs;
  for (size_t i = 0; i < stored.size(); ++i) sets.push_back(&stored[(index + i) % stored.size()]);
  return sets;
}

// The set itself, or a stored one with the same inputs that also has expected outputs.
InputSet with_expected_outputs(const InputSet& set, const MethodContext& method) {
  if (!set.expected_outputs.empty() || (set.position && method.has_state)) return set;
  for (InputSet other : method.stored_inputs) {
    if (other.expected_outputs.empty() || !same_inputs(other.inputs, set.inputs)) continue;
    other.position = set.position;
    return other;
  }
  return set;
}

// What the caller meant to pass: a known set that, read in the wrong layout, gives the logged one.
const InputSet& set_meant_by(const InputSet& logged, const MethodContext& method) {
  const auto is_meant = [](const Value& known, const Value& seen) {
    const auto* tensor = std::get_if<Tensor>(&known);
    const auto is_seen = [&](const Value& each) { return same_bits(each, seen); };
    return is_seen(known) ||
           (tensor != nullptr && std::ranges::any_of(misreadings_of(*tensor), is_seen));
  };
  for (const std::vector<InputSet>* sets : {&method.given_inputs, &method.stored_inputs}) {
    for (const InputSet& set : *sets) {
      if (same_inputs(set.inputs, logged.inputs)) return logged;
      if (std::ranges::equal(set.inputs, logged.inputs, is_meant)) return set;
    }
  }
  return logged;
}

// For a call that no set reproduces. The user's sets go with the method's calls in order, unless
// they prove to be of other calls.
std::optional<InputSet> set_to_assume(BuildCalls& build, const Call& call) {
  std::vector<const Call*> siblings;
  for (const Call& each : build.calls()) {
    if (each.method == call.method) siblings.push_back(&each);
  }
  const std::vector<InputSet>& given = call.method->given_inputs;
  const auto own = std::ranges::find(given, call.position, &InputSet::position);
  const size_t position = own != given.end()
                              ? own - given.begin()
                              : std::ranges::find(siblings, &call) - siblings.begin();
  if (position >= given.size()) return std::nullopt;
  const auto is_free = [&](const InputSet& set) {
    return std::ranges::none_of(siblings, [&](const Call* other) {
      return other != &call && reproduces(build, *other, set, {.is_uncertain = true});
    });
  };
  const bool is_one_each = own != given.end() || given.size() == siblings.size();
  const auto equal_sets = std::ranges::count_if(
      given, [&](const InputSet& set) { return same_inputs(set.inputs, given[position].inputs); });
  if ((is_one_each && equal_sets > 1) || is_free(given[position])) return given[position];
  const auto left = is_one_each ? std::ranges::find_if(given, is_free) : given.end();
  return left != given.end() ? std::optional(*left) : std::nullopt;
}

}  // namespace

InputMatch match_inputs(BuildCalls& build, size_t index) {
  const Call& call = build.calls()[index];
  const MethodContext& method = *call.method;
  build.replay_left_out(call);
  if (call.run == nullptr) return {with_expected_outputs(call.inputs.value(), method)};
  const std::vector<const InputSet*> candidates = candidates_for(build, call, index);
  if (call.inputs) {
    const InputSet& logged = set_meant_by(*call.inputs, method);
    for (const InputSet* set : candidates) {
      const bool says_more = set->position || !set->expected_outputs.empty();
      if (says_more && same_inputs(set->inputs, logged.inputs)) {
        return {with_expected_outputs(*set, method)};
      }
    }
    return {logged};
  }
  for (const InputSet* set : candidates) {
    if (reproduces(build, call, *set, build.state_before(call))) {
      return {with_expected_outputs(*set, method)};
    }
  }
  const std::optional<InputSet> assumed = set_to_assume(build, call);
  return {assumed, assumed.has_value()};
}

}  // namespace etlens::comparing
