// Runs finished programs, with their integer arithmetic, beside the float model.
#pragma once

#include <etlens/evaluator/output_agreement.h>
#include <etlens/quantizer/float_model.h>
#include <etlens/runtime/module.h>

namespace etlens::quantizer {

class Judge {
 public:
  /// The reference is the models as they were exported, without any of a target's passes.
  Judge(std::vector<Model> models, const compiler::CompileOptions& options, Workspace& workspace);

  /// Whether the float model takes these inputs. Samples are known by their addresses.
  bool runs_all(std::span<const SampleCall> samples);

  /// One for each method that has samples.
  std::vector<OutputAgreement> assess(const Program& program, std::span<const SampleCall> samples);

 private:
  std::vector<Value> reference_for(const SampleCall& sample);
  std::vector<Value> run(const Program& program, std::optional<Module>& loaded,
                         const SampleCall& sample) const;

  RunOptions options_;
  bool has_state_;
  Program reference_;
  std::optional<Module> loaded_reference_;
  std::map<const SampleCall*, std::vector<Value>>
      kept_outputs_;  // As many as a fixed memory holds.
  uint64_t output_bytes_ = 0;
};

}  // namespace etlens::quantizer
