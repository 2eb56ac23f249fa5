#pragma once

#include <map>

#include <etlens/analysis/compare/comparison.h>
#include <etlens/evaluator/output_agreement.h>

namespace etlens::comparing {

/// The name of the reference, where each call has its own.
constexpr std::string_view kExpectedOutputs = "the expected outputs";

/// Gathers how the outputs of all calls agree. Of several methods, the worst counts.
class OutputTally {
 public:
  void add(const std::string& method, const std::string& reference, std::span<const Value> expected,
           std::span<const Value> actual);

  /// For a call whose outputs, or whose reference's, are unknown.
  void add_unmeasured() { ++counts_.unmeasured_calls; }

  Agreement agreement() const;

 private:
  std::map<std::string, OutputAgreement> by_method_;
  Agreement counts_;  // Without the figures.
};

}  // namespace etlens::comparing
