// Runs finished programs, with their integer arithmetic, beside the float model.
#pragma once

#include <etlens/evaluator/output_agreement.h>
#include <etlens/quantizer/float_model.h>

namespace etlens::quantizer {

class Judge {
 public:
  /// What the draft computes now is the reference.
  Judge(const compiler::Draft& draft, std::vector<SampleCall> samples, Evaluator& evaluator);

  /// One for each method that has samples.
  std::vector<OutputAgreement> assess(const Program& program);

 private:
  std::vector<Value> reference_for(size_t sample);

  FloatModel reference_;
  std::vector<SampleCall> samples_;
  Workspace& workspace_;
  bool has_state_ = false;
  std::map<size_t, std::vector<Value>> kept_references_;  // As many as a fixed memory holds.
  uint64_t kept_bytes_ = 0;
};

}  // namespace etlens::quantizer
