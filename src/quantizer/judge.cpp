#include <etlens/api/load.h>
#include <etlens/core/progress.h>
#include <etlens/quantizer/judge.h>

namespace etlens::quantizer {

Judge::Judge(std::vector<Model> models, const compiler::CompileOptions& options,
             Workspace& workspace)
    : options_(with_built_in_backends({.operators = options.operators, .workspace = &workspace})) {
  compiler::Compiled compiled =
      compiler::compile(std::move(models), {.plans_quickly = true,
                                            .target = &host_target(),
                                            .checks_target = false,
                                            .operators = options.operators});
  has_state_ = std::ranges::any_of(compiled.lowered, [](const Model& model) {
    return !model.exported.changed_buffers().empty();
  });
  reference_ = std::move(compiled.program);
}

// Each call starts from the initial state.
std::vector<Value> Judge::run(const Program& program, std::optional<Module>& loaded,
                              const SampleCall& sample) const {
  if (!loaded || has_state_) loaded.emplace(program, options_);
  try {
    return loaded->method(program.methods[sample.method].name).run(sample.read());
  } catch (const Error& error) {  // It would name the model's file.
    throw Error(error.cause(), std::string(kSampleRemedy), sample.name, error.kind());
  }
}

std::vector<Value> Judge::reference_for(const SampleCall& sample) {
  constexpr uint64_t kMostKeptBytes = 24 << 20;
  if (const auto kept = kept_outputs_.find(&sample); kept != kept_outputs_.end())
    return kept->second;
  std::vector<Value> outputs = run(reference_, loaded_reference_, sample);
  for (const Value& output : outputs)
    output_bytes_ += as_tensor(output).value_or(Tensor()).nbytes();
  if (output_bytes_ <= kMostKeptBytes) kept_outputs_[&sample] = outputs;
  return outputs;
}

bool Judge::runs_all(std::span<const SampleCall> samples) {
  try {
    for (const SampleCall& sample : samples) reference_for(sample);
  } catch (const Error&) {
    return false;
  }
  loaded_reference_.reset();
  return true;
}

std::vector<OutputAgreement> Judge::assess(const Program& program,
                                           std::span<const SampleCall> samples) {
  Phase phase("judging", samples.size());
  std::map<size_t, OutputAgreement> by_method;
  std::optional<Module> loaded;
  for (const SampleCall& sample : samples) {
    const std::vector<Value> reference = reference_for(sample);
    by_method[sample.method].add(reference, run(program, loaded, sample));
    phase.advance();
  }
  loaded_reference_.reset();  // It holds a packed copy of the weights.
  std::vector<OutputAgreement> agreements;
  agreements.reserve(by_method.size());
  for (auto& entry : by_method) agreements.push_back(std::move(entry.second));
  return agreements;
}

}  // namespace etlens::quantizer
