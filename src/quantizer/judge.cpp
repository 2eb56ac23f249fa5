#include <etlens/api/load.h>
#include <etlens/core/progress.h>
#include <etlens/quantizer/judge.h>

namespace etlens::quantizer {

Judge::Judge(const compiler::Draft& draft, const OperatorTable& operators, Evaluator& evaluator)
    : reference_(draft, evaluator),
      options_(
          with_built_in_backends({.operators = &operators, .workspace = &evaluator.workspace()})),
      has_state_(!draft.module.state.empty()) {}

std::vector<Value> Judge::reference_for(const SampleCall& sample) {
  constexpr uint64_t kMostKeptBytes = 24 << 20;
  if (kept_references_.contains(&sample)) return kept_references_[&sample];
  std::vector<Value> outputs = reference_.run(sample);
  for (const Value& output : outputs) kept_bytes_ += as_tensor(output).value_or(Tensor()).nbytes();
  if (kept_bytes_ <= kMostKeptBytes) kept_references_[&sample] = outputs;
  return outputs;
}

std::vector<OutputAgreement> Judge::assess(const Program& program,
                                           std::span<const SampleCall> samples) {
  Phase phase("judging", samples.size());
  std::map<size_t, OutputAgreement> by_method;
  std::optional<Module> module;
  for (const SampleCall& sample : samples) {
    const std::vector<Value> reference = reference_for(sample);
    if (!module || has_state_) module.emplace(program, options_);
    in_file(sample.name, "Check that the model runs on these inputs", [&] {
      by_method[sample.method].add(
          reference, module->method(program.methods[sample.method].name).run(sample.read()));
    });
    phase.advance();
  }
  std::vector<OutputAgreement> agreements;
  agreements.reserve(by_method.size());
  for (auto& entry : by_method) agreements.push_back(std::move(entry.second));
  return agreements;
}

}  // namespace etlens::quantizer
