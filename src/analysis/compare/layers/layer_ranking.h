// Ranks the layers of a quantized model by what they cost its outputs.
//
// Each layer's own errors are measured on the float model's values: that of its weight, and those
// of the activations that are rounded for it. Each error is then added alone to the model without
// rounding, to see what reaches the outputs. Independent noises add up in power.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/formats/etrecord/etrecord_reader.h>
#include <etlens/ops/operator_table.h>

namespace etlens::comparing {

/// Keeps the inputs of the few calls that have the most noise, since those make most of the total.
class NoisiestCalls {
 public:
  static constexpr size_t kMost = 32;

  void add(const std::vector<Value>& inputs, std::span<const Value> expected,
           std::span<const Value> actual);

  bool empty() const { return by_noise_.empty(); }

  /// The noisiest first.
  std::vector<std::vector<Value>> inputs() const;

 private:
  std::multimap<double, std::vector<Value>, std::greater<>> by_noise_;
};

/// Sets `comparison.layers`, for the noise that `comparison.agreement` has. It does nothing for a
/// method that is not quantized, and adds a note if it fails. `float_model` is functionalized, and
/// both take each of `calls`, from their initial state.
void rank_layers(const Record& record, const Record::MethodEntry& method, const Model& float_model,
                 const NoisiestCalls& calls, const OperatorTable& operators,
                 Comparison& comparison);

}  // namespace etlens::comparing
