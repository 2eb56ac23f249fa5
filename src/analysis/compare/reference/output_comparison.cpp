#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/reference/output_comparison.h>

namespace etlens::comparing {
namespace {

struct ExpectedOutputs {
  std::vector<TrackedValue> values;
  std::string name;
  bool is_stored = true;  // In a file, and not computed by the reference model.
  bool is_given = false;  // By the user.
  std::string caveat;     // Why they need not match, if nothing says that they are of this call.
  std::string advice;     // On a difference that no operator accounts for.
};

std::optional<ExpectedOutputs> stored_outputs_for(const Call& call) {
  const auto stored = [&](const std::vector<Value>& values, std::string name) {
    ExpectedOutputs expected{
        .name = std::move(name),
        .advice = "the model changed before the record was taken, or the expected output is stale"};
    for (const Value& value : values) expected.values.push_back(TrackedValue::literal(value));
    if (call.method->has_state && !call.is_in_sequence)
      expected.caveat = "its state may be another";
    return expected;
  };
  const auto& cases = call.method->reference_outputs;
  const int32_t test_case = call.run != nullptr ? call.run->bundled_input_index : -1;
  if (call.inputs && !call.inputs->expected_outputs.empty()) {
    ExpectedOutputs expected = stored(call.inputs->expected_outputs, call.inputs->name);
    expected.is_given = call.inputs->position.has_value();
    return expected;
  }
  if (test_case >= 0 && test_case < std::ssize(cases)) {
    return stored(cases[test_case], format("test case {} of the record", test_case));
  }
  if (cases.size() != 1 || call.method->knows_inputs_of_reference) return std::nullopt;
  ExpectedOutputs expected = stored(cases[0], "the record");
  expected.caveat = "its inputs may be others";
  return expected;
}

// Whether an anomaly that the output descends from has harmed it.
bool has_harmed(const Anomaly& anomaly, const OutputGap& gap, const TrackedValue& output,
                const ExpectedOutputs& expected) {
  if (!gap.deviation) return false;
  if (!anomaly.divergence.is_quantization_loss()) {
    return gap.gap != Gap::Usual && !expected.is_stored;
  }
  return output.holds_floats() && is_harmful_loss(anomaly, output, agreement_db(*gap.deviation));
}

struct OutputComparison {
  const Call& call;
  const std::vector<TrackedValue>& outputs;
  double min_snr_db = 0;
  const ToleranceChecker& checker;
  CallResult& result;

  void compare_with(const ExpectedOutputs& expected) const {
    const size_t count = outputs.size();
    const size_t given = expected.values.size();
    if (given != count && !expected.is_stored) {
      return add_divergence(
          format("The method gives {}, but {} gives {}, so the two are not of one model",
                 counted(count, "output"), expected.name, given));
    }
    size_t next =
        first_output_in_program(call.method->graph->exported(), given - std::min(given, count));
    for (size_t i = 0; i < count; ++i) {
      // An output that is None may have no file.
      if (given < count && std::holds_alternative<None>(outputs[i].value)) continue;
      if (next == given) {
        return result.notes.push_back(format("{} lacks the outputs from {} on.", expected.name, i));
      }
      compare_output(i, expected.values[next++], expected);
    }
  }

  void compare_output(size_t index, const TrackedValue& reference,
                      const ExpectedOutputs& expected) const {
    const TrackedValue& output = outputs[index];
    const std::optional<Tensor> wanted = as_tensor(reference.value);
    const std::optional<Tensor> actual = as_tensor(output.value);
    if (!wanted || !wanted->has_data() || reference.is_uncertain) return;
    if (!actual || output.is_uncertain) {
      if (expected.is_given) result.leaves_expected_outputs = true;
      return;
    }
    const GapTolerance tolerance{min_snr_db, noise_level_of(output) + noise_level_of(reference)};
    const OutputGap gap = output_gap_between(*wanted, output, tolerance, checker);
    const std::string caveat =
        output.propagated.is_repeatable || !gap.deviation
            ? expected.caveat
            : "it follows from random numbers, or from a choice among equals";
    const std::string gap_text =
        format("Output {} is not that of {} ({})", index, expected.name,
               gap.deviation ? format("signal-to-noise ratio {:.1f} dB", gap.deviation->snr_db)
                             : "its shape differs");
    if (!caveat.empty() && gap.gap == Gap::Excessive) {
      result.leaves_expected_outputs |= expected.is_given && caveat == expected.caveat;
      return result.notes.push_back(format("{}. That is no fault, as {}.", gap_text, caveat));
    }
    const AnomalyId drift = output.propagated.drift_source;
    const bool is_harmed =
        caveat.empty() && drift && has_harmed(result.anomalies[*drift], gap, output, expected);
    if (is_harmed) result.anomalies[*drift].is_confirmed = true;
    const bool passed = gap.gap != Gap::Excessive && !is_harmed;
    result.outputs.push_back({0, index, expected.name, gap.deviation, passed});
    result.has_evidence |= output.is(Derivation::Kind::Traced);
    if (passed) return;
    add_divergence(format("{}, though no operator was seen to depart from the record: {}", gap_text,
                          expected.advice),
                   checker.against(*wanted, *actual).described(*wanted, *actual).worst);
  }

  void add_divergence(std::string message, std::optional<WorstElement> worst = {}) const {
    if (result.unplaced) return;
    result.unplaced = {
        .kind = Divergence::Kind::Output, .message = std::move(message), .worst = worst};
  }
};

}  // namespace

bool has_stored_outputs(const Call& call) { return stored_outputs_for(call).has_value(); }

void compare_outputs(const Call& call, const std::vector<TrackedValue>& outputs,
                     ReferenceCall* reference, double min_snr_db, const ToleranceChecker& checker,
                     CallResult& result) {
  if (outputs.empty()) return;
  const OutputComparison comparison{call, outputs, min_snr_db, checker, result};
  if (reference != nullptr) {
    comparison.compare_with(
        {.values = reference->finish(),
         .name = reference->info().name,
         .is_stored = false,
         .advice = reference->info().has_same_inputs
                       ? "the two may be of different models"
                       : "the two calls may have had other inputs, or an operator that reads them "
                         "is at fault"});
  }
  if (const auto stored = stored_outputs_for(call)) comparison.compare_with(*stored);
}

}  // namespace etlens::comparing
