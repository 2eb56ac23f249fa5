#include <cmath>

#include <etlens/analysis/compare/reference/model_gap.h>
#include <etlens/analysis/compare/reference/output_tally.h>
#include <etlens/analysis/compare/thresholds.h>

namespace etlens::comparing {
namespace {

double power_ratio(double decibels) { return std::pow(10.0, decibels / 10); }

// An int8 table's scales in bfloat16, known by their equal indices, and the rows taken of them.
std::set<std::string_view> table_scales_of(const Graph& graph) {
  std::set<std::string_view> indices;
  std::set<std::string_view> scales;
  for (const Node& node : graph.nodes) {
    if (OpName(node.op).stem() != "embedding") continue;
    const std::vector<std::string_view> operands = operand_names(node);
    const TensorType* table = operands.size() == 2 ? graph.type_of(operands[0]) : nullptr;
    if (table == nullptr) continue;
    if (table->dtype == DType::Int8) {
      indices.insert(operands[1]);
    } else if (table->dtype == DType::BFloat16 && indices.contains(operands[1])) {
      scales.insert(operands[0]);
      for (const std::string_view rows : value_names(node.outputs)) scales.insert(rows);
    }
  }
  return scales;
}

double min_snr_db_of_dtypes(const Graph& graph) {
  const std::set<std::string_view> scales = table_scales_of(graph);
  double least = kFloat32Db;
  for (const auto& [name, type] : graph.tensor_types) {
    if (scales.contains(name)) continue;  // They are narrow only if that loses nothing.
    if (type.dtype == DType::Float16) least = std::min(least, kFloat16Db);
    if (type.dtype == DType::BFloat16) least = std::min(least, kBFloat16Db);
  }
  return least;
}

// Noise may change the winner of an argmax, but not most of them.
Gap gap_of_integers(const Tensor& expected, const TrackedValue& tracked, const Tensor& actual,
                    const GapTolerance& tolerance, const ToleranceChecker& checker) {
  const int64_t count = checker.against(expected, actual).count;
  if (count == 0) return Gap::Usual;
  const QuantizationNoise* noise = tracked.propagated.noise.get();
  int64_t by_chance = indices_changed_by_chance(actual.numel(), noise != nullptr);
  for (size_t i = 0; noise != nullptr && i < noise->samples.size(); ++i) {
    const std::optional<Tensor> sample = as_tensor(noise->samples[i]);
    if (sample) by_chance += checker.against(*sample, actual).count / 2;
  }
  const bool is_noisy =
      noise != nullptr || tolerance.noise.mse > 0 || tolerance.min_snr_db < kFloat32Db;
  return is_noisy && count <= by_chance ? Gap::Unlikely : Gap::Excessive;
}

// `actual` is `tracked` as a tensor, and has the shape of `expected`.
Gap gap_of_output(const Tensor& expected, const TrackedValue& tracked, const Tensor& actual,
                  const Deviation& deviation, GapTolerance tolerance,
                  const ToleranceChecker& checker) {
  if (checker.has_fixed_tolerance())
    return checker.against(expected, actual) ? Gap::Excessive : Gap::Usual;
  if (tracked.propagated.noise && tracked.propagated.noise->quantizer != nullptr) {
    tolerance.noise.mse += 2.0 / 12;  // Each model's rounding adds a twelfth of a step squared.
  } else if (!is_inexact(actual.dtype)) {
    return gap_of_integers(expected, tracked, actual, tolerance, checker);
  } else if (deviation.snr_db < 0 && actual.numel() >= kFewestForSignal &&
             tracked.propagated.cancelled_rounding == 0) {
    return Gap::Excessive;  // Noise that drowns the signal is a fault, however well it was
                            // predicted.
  }
  return gap_between(expected, tracked, deviation, tolerance);
}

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

bool has_certain_value(const TrackedValue& tracked) {
  return tracked.is_certain() && (tracked.tensor() == nullptr || tracked.tensor()->has_data());
}

// Against a clean run of the record's graph, if all outputs have one.
std::optional<CallResult::MeasuredOutputs> beside_record(const std::vector<TrackedValue>& outputs) {
  CallResult::MeasuredOutputs measured{"the record"};
  for (const TrackedValue& output : outputs) {
    if (!has_certain_value(output) || !output.propagated.reference) return std::nullopt;
    measured.expected.push_back(*output.propagated.reference);
    measured.actual.push_back(output.value);
  }
  return measured;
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
    CallResult::MeasuredOutputs measured{expected.is_given ? std::string(kExpectedOutputs)
                                                           : expected.name};
    bool is_certain = expected.caveat.empty();
    for (size_t i = 0; i < count; ++i) {
      // An output that is None may have no file.
      if (given < count && std::holds_alternative<None>(outputs[i].value)) continue;
      if (next == given) {
        return result.notes.push_back(format("{} lacks the outputs from {} on.", expected.name, i));
      }
      const TrackedValue& reference = expected.values[next++];
      compare_output(i, reference, expected);
      is_certain &= has_certain_value(reference) && has_certain_value(outputs[i]);
      measured.expected.push_back(reference.value);
      measured.actual.push_back(outputs[i].value);
    }
    if (is_certain && !result.measured) result.measured = std::move(measured);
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
    std::optional<Deviation> deviation;  // None if the shapes differ.
    Gap gap = Gap::Excessive;
    if (wanted->sizes == actual->sizes || (wanted->numel() == 1 && actual->numel() == 1)) {
      const Tensor reshaped = wanted->reshaped(actual->sizes);
      deviation = deviation_between(reshaped, *actual);
      gap =
          gap_of_output(reshaped, output, *actual, *deviation,
                        {min_snr_db, noise_level_of(output) + noise_level_of(reference)}, checker);
    }
    const std::string caveat =
        output.propagated.is_repeatable || !deviation
            ? expected.caveat
            : "it follows from random numbers, or from a choice among equals";
    const std::string gap_text =
        format("Output {} is not that of {} ({})", index, expected.name,
               deviation ? format("signal-to-noise ratio {:.1f} dB", deviation->snr_db)
                         : "its shape differs");
    if (!caveat.empty() && gap == Gap::Excessive) {
      result.leaves_expected_outputs |= expected.is_given && caveat == expected.caveat;
      return result.notes.push_back(format("{}. That is no fault, as {}.", gap_text, caveat));
    }
    bool is_harmed = false;
    if (const AnomalyId drift = output.propagated.drift_source;
        drift && deviation && caveat.empty()) {
      Anomaly& anomaly = result.anomalies[*drift];
      is_harmed =
          anomaly.divergence.is_quantization_loss()
              ? output.holds_floats() && is_harmful_loss(anomaly, output, agreement_db(*deviation))
              : gap != Gap::Usual && !expected.is_stored;
      anomaly.is_confirmed |= is_harmed;
    }
    const bool passed = gap != Gap::Excessive && !is_harmed;
    result.outputs.push_back({0, index, expected.name, deviation, passed});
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

double min_snr_db_of(const Graph& graph, const NodeSites& sites, const Graph* other) {
  double least = min_snr_db_of_dtypes(graph);
  if (other != nullptr) least = std::min(least, min_snr_db_of_dtypes(*other));
  for (const auto& [instruction, unit] : sites.units()) {
    if (unit.may_use_half_precision) least = std::min(least, kFloat16Db);
  }
  return least;
}

double agreement_db(const Deviation& deviation) {
  constexpr double kNone = -1000;
  return deviation.snr_db > kNone ? deviation.snr_db : kNone;
}

Gap gap_between(const Tensor& expected, const TrackedValue& actual, const Deviation& deviation,
                const GapTolerance& tolerance) {
  if (deviation.max_abs_error <= actual.propagated.cancelled_rounding) return Gap::Usual;
  const NoiseLevel& noise = tolerance.noise;
  const double signal = std::pow(typical_magnitude(expected), 2);
  const double rounding =
      signal / power_ratio(noise.is_unknown ? kUnknownNoiseDb : tolerance.min_snr_db);
  const auto is_within = [&](double excess_db) {
    return deviation.mse <= rounding + noise.mse * power_ratio(excess_db);
  };
  if (is_within(kUsualExcessDb)) return Gap::Usual;
  return is_within(chance_excess_db(noise.spread)) ? Gap::Unlikely : Gap::Excessive;
}

void watch_cancellation(Step& step) {
  const std::string_view name = OpName(step.node().op).stem();
  const bool is_sum_of_two = name == "add" || name == "sub";
  TrackedValue& result = step.results[0];
  double& rounding = result.propagated.cancelled_rounding;
  // A sum may be spelled as a mean times its count.
  const Tensor* factor = name == "mul" ? step.operands.back()->tensor() : nullptr;
  if (factor != nullptr && factor->numel() == 1 && step.operands.back()->is_constant)
    rounding *= std::max(typical_magnitude(*factor), 1.0);
  if (result.is_constant || !result.holds_floats() ||
      (!is_sum_of_two && step.traits.rounding != Rounding::Accumulating)) {
    return;
  }
  // The terms are as large as an add's larger operand. For a product take the smaller operand, as a
  // small factor makes the result small with no cancellation.
  std::optional<double> terms;
  for (const TrackedValue* operand : step.operands) {
    if (!operand->holds_floats()) continue;
    const double size = typical_magnitude(*operand->tensor());
    if (size > 0 && (!terms || is_sum_of_two == (size > *terms))) terms = size;
  }
  if (!terms || typical_magnitude(*result.tensor()) * kLeastCancellation > *terms) return;
  const double epsilon =
      std::max(kCancelledEpsilons * epsilon_of(DType::Float32), epsilon_of(result.tensor()->dtype));
  // The terms of a reduction may all share one error, as after a mean was subtracted from them.
  const Tensor* reduced = step.traits.is(Family::Reduction) ? step.operands[0]->tensor() : nullptr;
  const int64_t count = reduced != nullptr && name != "mean"
                            ? reduced->numel() / std::max<int64_t>(result.tensor()->numel(), 1)
                            : 1;
  rounding = std::max(rounding, epsilon * *terms * static_cast<double>(count));
}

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
  if (!result.measured && reference == nullptr && call.inputs &&
      !call.method->layers->is_quantized() && !call.method->has_state) {
    result.measured = beside_record(outputs);
  }
}

}  // namespace etlens::comparing
