#include <etlens/api/load.h>
#include <etlens/core/progress.h>
#include <etlens/quantizer/judge.h>

namespace etlens::quantizer {

Judge::Judge(const compiler::Draft& draft, std::vector<SampleCall> samples, Evaluator& evaluator)
    : reference_(draft, evaluator),
      samples_(std::move(samples)),
      workspace_(evaluator.workspace()),
      has_state_(!draft.module.state.empty()) {}

std::vector<Value> Judge::reference_for(size_t sample) {
  constexpr uint64_t kMostKeptBytes = 24 << 20;
  if (kept_references_.contains(sample)) return kept_references_[sample];
  std::vector<Value> outputs = reference_.run(samples_[sample]);
  for (const Value& output : outputs) kept_bytes_ += as_tensor(output).value_or(Tensor()).nbytes();
  if (kept_bytes_ <= kMostKeptBytes) kept_references_[sample] = outputs;
  return outputs;
}

std::vector<OutputAgreement> Judge::assess(const Program& program) {
  Phase phase("judging", samples_.size());
  std::map<size_t, OutputAgreement> by_method;
  std::optional<Module> module;
  for (size_t i = 0; i < samples_.size(); ++i, phase.advance()) {
    const SampleCall& sample = samples_[i];
    const std::vector<Value> reference = reference_for(i);
    if (!module || has_state_)
      module.emplace(program, with_built_in_backends({.workspace = &workspace_}));
    in_file(sample.name, "Check that the model runs on these inputs", [&] {
      by_method[sample.method].add(
          reference, module->method(program.methods[sample.method].name).run(sample.read()));
    });
  }
  std::vector<OutputAgreement> agreements;
  agreements.reserve(by_method.size());
  for (auto& entry : by_method) agreements.push_back(std::move(entry.second));
  return agreements;
}

}  // namespace etlens::quantizer
