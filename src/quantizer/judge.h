// Runs finished programs, with their integer arithmetic, beside the float model.
#pragma once

#include <etlens/evaluator/output_agreement.h>
#include <etlens/quantizer/float_model.h>
#include <etlens/runtime/run_options.h>

namespace etlens::quantizer {

class Judge {
 public:
  /// What the draft computes now is the reference.
  Judge(const compiler::Draft& draft, const OperatorTable& operators, Evaluator& evaluator);

  /// One for each method that has samples.
  std::vector<OutputAgreement> assess(const Program& program, std::span<const SampleCall> samples);

 private:
  std::vector<Value> reference_for(const SampleCall& sample);

  FloatModel reference_;
  RunOptions options_;
  bool has_state_ = false;
  std::map<const SampleCall*, std::vector<Value>>
      kept_references_;  // As many as a fixed memory holds.
  uint64_t kept_bytes_ = 0;
};

}  // namespace etlens::quantizer
