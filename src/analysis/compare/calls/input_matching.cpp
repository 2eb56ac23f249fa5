#include <etlens/analysis/compare/calls/input_matching.h>
#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/compare/causes/causes.h>
#include <etlens/analysis/compare/operator_traits.h>
#include <etlens/analysis/compare/replay/logged_values.h>

namespace etlens::comparing {
namespace {

// Other inputs would hardly give the same result: it is made of all their elements, and varies.
bool identifies_inputs(const CheckedStep& checked, const Tensor& result) {
  if (checked.output || !is_floating(result.dtype) || result.numel() == 0) return false;
  if (arithmetic_of(checked.step->node()) == Rounding::Exact) return false;
  const ElementSummary summary = summarize_elements(result);
  return summary.min != summary.max;
}

// Every operator that reads the inputs must agree, or differ for a proven reason. Once an input is
// confirmed, an operator that differs on it is at fault itself.
bool reproduces(BuildCalls& build, const Call& call, const InputSet& set, MethodState state) {
  const std::unique_ptr<CallReplay> probe = build.open_probe(call, set, state);
  const CauseFinder causes(build.checker(), call.method->evidence.get(), *call.sites);
  InputMask confirmed;
  InputMask doubted;
  bool has_evidence = false;
  while (const CheckedStep* checked = probe->replay().next()) {
    if (checked->contradicted_inputs.any()) return false;
    confirmed |= checked->confirmed_inputs;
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

std::vector<const InputSet*> known_sets(const MethodContext& method) {
  std::vector<const InputSet*> sets;
  for (const InputSet& set : method.given_inputs) sets.push_back(&set);
  for (const InputSet& set : method.stored_inputs) sets.push_back(&set);
  return sets;
}

// In the order in which they are tried. Of the user's: the one at the call's position, those that
// no call has taken, and the rest. So calls on equal inputs each get their own expected outputs.
std::vector<const InputSet*> candidates_for(const BuildCalls& build, const Call& call,
                                            size_t index) {
  std::vector<const InputSet*> sets;
  for (const InputSet& set : call.method->given_inputs) sets.push_back(&set);
  const auto rank = [&](const InputSet* set) {
    return set->position == call.position ? 0 : build.is_taken(set->position.value()) ? 2 : 1;
  };
  std::stable_sort(sets.begin(), sets.end(),
                   [&](const InputSet* a, const InputSet* b) { return rank(a) < rank(b); });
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

// A known set of which the logged one is a misreading: what the caller meant to pass.
const InputSet* set_meant_by(const InputSet& logged, const MethodContext& method) {
  const auto is_meant = [](const Value& known, const Value& seen) {
    const auto* tensor = std::get_if<Tensor>(&known);
    if (same_bits(known, seen) || tensor == nullptr) return same_bits(known, seen);
    const std::vector<Tensor> misread = misreadings_of(*tensor);
    return std::any_of(misread.begin(), misread.end(),
                       [&](const Value& each) { return same_bits(each, seen); });
  };
  for (const InputSet* set : known_sets(method)) {
    if (same_inputs(set->inputs, logged.inputs)) return nullptr;
    if (std::equal(set->inputs.begin(), set->inputs.end(), logged.inputs.begin(), is_meant)) {
      return set;
    }
  }
  return nullptr;
}

// The user's sets go with the method's calls in order, unless they prove to be of other calls.
std::optional<InputSet> set_to_assume(BuildCalls& build, const Call& call) {
  std::vector<const Call*> siblings;
  for (const Call& each : build.calls()) {
    if (each.method == call.method) siblings.push_back(&each);
  }
  const std::vector<InputSet>& given = call.method->given_inputs;
  const auto own = std::find_if(given.begin(), given.end(),
                                [&](const InputSet& set) { return set.position == call.position; });
  const size_t position =
      own != given.end() ? own - given.begin()
                         : std::find(siblings.begin(), siblings.end(), &call) - siblings.begin();
  if (position >= given.size()) return std::nullopt;
  const auto is_free = [&](const InputSet& set) {
    return std::none_of(siblings.begin(), siblings.end(), [&](const Call* other) {
      return other != &call && reproduces(build, *other, set, {.is_uncertain = true});
    });
  };
  const bool is_one_each = own != given.end() || given.size() == siblings.size();
  const auto twins = std::count_if(given.begin(), given.end(), [&](const InputSet& set) {
    return same_inputs(set.inputs, given[position].inputs);
  });
  if ((is_one_each && twins > 1) || is_free(given[position])) return given[position];
  const auto left = is_one_each ? std::find_if(given.begin(), given.end(), is_free) : given.end();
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
    const InputSet* meant = set_meant_by(*call.inputs, method);
    const InputSet& logged = meant != nullptr ? *meant : *call.inputs;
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
