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

// The program makes the earlier calls too, so its state holds the errors that they left.
std::vector<Value> Judge::run(const Program& program, LoadedProgram& loaded,
                              const SampleCall& sample) const {
  if (!loaded.module || (has_state_ && loaded.calls_made > sample.earlier.size())) {
    loaded.module.emplace(program, options_);
    loaded.calls_made = 0;
  }
  const auto make = [&](const SampleCall& call) {
    ++loaded.calls_made;
    try {
      return loaded.module->method(program.methods[call.method].name).run(call.read());
    } catch (const Error& error) {  // It would name the model's file.
      throw Error(error.cause(), std::string(kSampleRemedy), call.name, error.kind());
    }
  };
  while (loaded.calls_made < sample.earlier.size()) make(sample.earlier[loaded.calls_made]);
  return make(sample);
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
  loaded_reference_.module.reset();
  return true;
}

std::vector<OutputAgreement> Judge::assess(const Program& program,
                                           std::span<const SampleCall> samples) {
  Phase phase("judging", samples.size());
  std::map<size_t, OutputAgreement> by_method;
  LoadedProgram loaded;
  for (const SampleCall& sample : samples) {
    const std::vector<Value> reference = reference_for(sample);
    by_method[sample.method].add(reference, run(program, loaded, sample));
    phase.advance();
  }
  loaded_reference_.module.reset();  // It holds a packed copy of the weights.
  std::vector<OutputAgreement> agreements;
  agreements.reserve(by_method.size());
  for (auto& entry : by_method) agreements.push_back(std::move(entry.second));
  return agreements;
}

}  // namespace etlens::quantizer
