#include <etlens/analysis/compare/causes.h>
#include <etlens/analysis/compare/input_matching.h>
#include <etlens/analysis/compare/input_sets.h>
#include <etlens/analysis/compare/operator_traits.h>

namespace etlens::comparing {
namespace {

// Other inputs would hardly give the same result: it is made of all their elements, and varies.
bool is_telling(const CheckedStep& checked, const Tensor& result) {
  if (checked.output || !is_floating(result.dtype) || result.numel() == 0) return false;
  if (arithmetic_of(checked.step->node()) == Arithmetic::Exact) return false;
  const ElementSummary summary = summarize_elements(result);
  return summary.min != summary.max;
}

// Every operator that reads the inputs must agree, or differ for a proven reason. Once an input is
// confirmed, an operator that differs on it is at fault itself.
bool reproduces(BuildCalls& build, const Call& call, const InputSet& set, MethodState state) {
  const std::unique_ptr<OpenCall> probe = build.open_probe(call, set, state);
  const CauseFinder causes(build.judge(), call.method->evidence.get());
  InputMask confirmed;
  InputMask doubted;
  bool has_evidence = false;
  while (const CheckedStep* checked = probe->replay().next()) {
    if (checked->contradicted_inputs.any()) return false;
    confirmed |= checked->confirmed_inputs;
    const bool has_failed =
        checked->observation != nullptr && checked->observation->executed.failure;
    has_evidence |= has_failed && !checked->obstacle.empty();
    for (size_t i = 0; i < checked->checks.size(); ++i) {
      const Check& check = checked->checks[i];
      if (check.expected.inputs.none()) continue;
      if (check.outcome == Check::Outcome::Agrees) {
        has_evidence = true;
        if (is_telling(*checked, *checked->step->results[i].tensor())) {
          confirmed |= check.expected.inputs;
        }
      } else if (check.outcome == Check::Outcome::Differs) {
        (causes.proven_cause(*checked, i) ? confirmed : doubted) |= check.expected.inputs;
      }
    }
  }
  return (has_evidence || confirmed.any()) && (doubted & ~confirmed).none();
}

// With the outputs that a set with the same inputs expects.
InputSet with_expected_outputs(InputSet set, const MethodFiles& method) {
  for (const auto* sets : {&method.given_inputs, &method.stored_inputs}) {
    for (const InputSet& other : *sets) {
      if (!set.expected_outputs.empty()) return set;
      if (other.expected_outputs.empty() || !same_inputs(other.inputs, set.inputs)) continue;
      set = other;
    }
  }
  return set;
}

// The user's sets go with the method's calls in order, unless they prove to be of other calls.
std::optional<InputSet> set_to_trust(BuildCalls& build, const Call& call) {
  std::vector<const Call*> siblings;
  for (const Call& each : build.calls()) {
    if (each.method == call.method) siblings.push_back(&each);
  }
  const std::vector<InputSet>& given = call.method->given_inputs;
  const size_t position = std::find(siblings.begin(), siblings.end(), &call) - siblings.begin();
  if (position >= given.size()) return std::nullopt;
  const auto is_free = [&](const InputSet& set) {
    return std::none_of(siblings.begin(), siblings.end(), [&](const Call* other) {
      return other != &call && reproduces(build, *other, set, {.is_doubtful = true});
    });
  };
  const bool is_one_each = given.size() == siblings.size();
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
  const MethodFiles& method = *call.method;
  if (call.inputs) return {with_expected_outputs(*call.inputs, method)};
  for (const auto* sets : {&method.given_inputs, &method.stored_inputs}) {
    for (size_t i = 0; i < sets->size(); ++i) {
      const InputSet& set = (*sets)[(index + i) % sets->size()];
      if (reproduces(build, call, set, BuildCalls::state_before(call))) {
        return {with_expected_outputs(set, method)};
      }
    }
  }
  const std::optional<InputSet> trusted = set_to_trust(build, call);
  return {trusted, trusted.has_value()};
}

}  // namespace etlens::comparing
