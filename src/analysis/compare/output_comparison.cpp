#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/model_gap.h>
#include <etlens/analysis/compare/output_comparison.h>
#include <etlens/analysis/compare/quantization_loss.h>

namespace etlens::comparing {
namespace {

struct ExpectedOutputs {
  std::span<const Value> values;  // Stored ones may list mutated inputs first.
  std::string name;
  bool is_due = false;    // They are of the same inputs and state, so they should match.
  bool is_stored = true;  // Not the counterpart's.
};

std::optional<ExpectedOutputs> stored_outputs_for(const EndedCall& ended) {
  const Call& call = ended.call;
  const auto& cases = call.method->reference_outputs;
  const int32_t test_case = call.run != nullptr ? call.run->bundled_input_index : -1;
  const bool is_due = ended.is_repeatable && !call.method->has_state;
  if (call.inputs && !call.inputs->expected_outputs.empty()) {
    return ExpectedOutputs{call.inputs->expected_outputs, call.inputs->name, is_due};
  }
  if (test_case >= 0 && test_case < std::ssize(cases)) {
    return ExpectedOutputs{cases[test_case], format("test case {} of the record", test_case),
                           is_due};
  }
  if (cases.size() == 1 && !call.method->knows_inputs_of_reference) {
    return ExpectedOutputs{cases[0], "the record"};
  }
  return std::nullopt;
}

// Whether the suspect, from which an output descends, has harmed it.
bool has_harmed(const Suspect& suspect, const OutputGap& gap, const ExpectedOutputs& expected) {
  if (!gap.deviation) return false;
  return suspect.divergence.is_quantization_loss()
             ? expected.is_due && agreement_db(*gap.deviation) < kSoundQuantizedOutputDb
             : !gap.passed && !expected.is_stored;
}

class OutputComparison {
 public:
  OutputComparison(const EndedCall& ended, const Judge& judge, Ledger& ledger)
      : ended_(ended), judge_(judge), ledger_(ledger) {}

  void compare_with(const ExpectedOutputs& expected) {
    if (expected.values.size() < ended_.outputs.size()) return;
    const std::span<const Value> values = expected.values.last(ended_.outputs.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const std::optional<Tensor> wanted = as_tensor(values[i]);
      if (wanted && wanted->has_data()) compare_output(i, *wanted, expected);
    }
  }

 private:
  void compare_output(size_t index, const Tensor& wanted, const ExpectedOutputs& expected) {
    const Fact& output = ended_.outputs[index];
    const std::optional<Tensor> actual = as_tensor(output.value);
    if (!actual || output.is_guess) return;
    const OutputGap gap = gap_between(wanted, *actual, ended_.sound_db, judge_);
    const SuspectId drift = output.lineage.drift;
    const bool is_harmed = drift && has_harmed(ledger_.suspects()[*drift], gap, expected);
    if (is_harmed && is_floating(actual->dtype)) ledger_.suspects()[*drift].is_confirmed = true;
    ledger_.add_output({0, index, expected.name, gap.deviation, gap.passed && !is_harmed});
    if (gap.passed || ledger_.has_confirmed()) return;

    const bool is_strict =
        ended_.sound_db > kSoundQuantizedOutputDb || judge_.has_fixed_tolerance();
    if (!expected.is_due || !expected.is_stored || !is_strict || output.producer.node == nullptr) {
      return ledger_.note(output_gap_note(index, expected.name, gap.deviation, expected.is_due));
    }
    Divergence divergence = wrong_result(wanted, *actual, judge_.against(wanted, *actual));
    divergence.message = format(
        "output {} is not what {} expects, though no operator departs from the record: the model "
        "changed before the record was taken, or the expected output is stale",
        index, expected.name);
    const NodeSite* site = ended_.call.sites->site_of(output.producer.node);
    ledger_.add_fault({.where = node_run_of(output.producer, {}, site),
                       .dtype = actual->dtype,
                       .shape = actual->sizes,
                       .deviation = gap.deviation},
                      std::move(divergence));
  }

  const EndedCall& ended_;
  const Judge& judge_;
  Ledger& ledger_;
};

}  // namespace

void compare_outputs(const EndedCall& ended, Counterpart* counterpart, const Judge& judge,
                     Ledger& ledger) {
  OutputComparison comparison(ended, judge, ledger);
  if (counterpart != nullptr) {
    std::vector<Value> theirs;
    for (const Fact& fact : counterpart->outputs()) theirs.push_back(fact.value);
    if (theirs.size() == ended.outputs.size()) {
      comparison.compare_with({.values = theirs,
                               .name = counterpart->facts().name,
                               .is_due = counterpart->facts().has_same_inputs,
                               .is_stored = false});
    }
  }
  if (const auto stored = stored_outputs_for(ended)) comparison.compare_with(*stored);
}

}  // namespace etlens::comparing
