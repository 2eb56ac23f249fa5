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

  const Program& reference() const { return reference_; }

  /// Keeps the float model's outputs, so that its weights need not stay in memory. Samples are
  /// known by their addresses, and those of a sequence must be in their order.
  void run_reference(std::span<const SampleCall> samples);

  /// One for each method that has any of those samples.
  std::vector<OutputAgreement> assess(const Program& program,
                                      std::span<const SampleCall> samples) const;

 private:
  struct LoadedProgram {
    std::optional<Module> module;  // Nothing until the first call.
    std::span<const SampleCall> calls_made;
  };

  std::vector<Value> run(const Program& program, LoadedProgram& loaded,
                         const SampleCall& sample) const;

  RunOptions options_;
  bool has_state_;
  Program reference_;
  std::map<const SampleCall*, std::vector<Value>> expected_;
};

}  // namespace etlens::quantizer
