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
  bool has_state() const { return has_state_; }

  /// Whether the float model takes these inputs. Samples are known by their addresses.
  bool runs_all(std::span<const SampleCall> samples);

  /// One for each method that has samples.
  std::vector<OutputAgreement> assess(const Program& program, std::span<const SampleCall> samples);

 private:
  struct LoadedProgram {
    std::optional<Module> module;  // Nothing until the first call.
    size_t calls_made = 0;
  };

  std::vector<Value> reference_for(const SampleCall& sample);
  std::vector<Value> run(const Program& program, LoadedProgram& loaded, const SampleCall& sample) const;

  RunOptions options_;
  bool has_state_;
  Program reference_;
  LoadedProgram loaded_reference_;
  // As many as a fixed memory holds.
  std::map<const SampleCall*, std::vector<Value>> kept_outputs_;
  uint64_t output_bytes_ = 0;
};

}  // namespace etlens::quantizer
