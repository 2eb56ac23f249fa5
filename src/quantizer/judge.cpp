#include <etlens/api/load.h>
#include <etlens/core/progress.h>
#include <etlens/core/spill.h>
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
  const std::span<const SampleCall> earlier = sample.earlier;
  if (!loaded.module || (has_state_ && earlier.data() == nullptr)) {
    loaded.module.emplace(program, options_);
    loaded.calls_made = {};
  }
  const auto make = [&](const SampleCall& call) {
    try {
      return loaded.module->method(program.methods[call.method].name).run(call.read());
    } catch (const Error& error) {  // It would name the model's file.
      throw Error(error.cause(), std::string(kSampleRemedy), call.name, error.kind());
    }
  };
  const size_t made = loaded.calls_made.data() == earlier.data() ? loaded.calls_made.size() : 0;
  for (size_t i = made; i < earlier.size(); ++i) make(earlier[i]);
  if (earlier.data() != nullptr) loaded.calls_made = {earlier.data(), earlier.size() + 1};
  return make(sample);
}

void Judge::run_reference(std::span<const SampleCall> samples) {
  constexpr uint64_t kMostBytesInMemory = 24 << 20;
  Phase phase("running the float model", samples.size());
  LoadedProgram loaded;
  uint64_t bytes = 0;
  for (const SampleCall& sample : samples) {
    std::vector<Value>& outputs = expected_[&sample] = run(reference_, loaded, sample);
    if (const std::optional<size_t> index = non_finite_output(outputs)) {
      throw Error(format("output {} of the float model is all NaN or infinite", *index),
                  std::string(kSampleRemedy), sample.name);
    }
    for (Value& output : outputs) {
      auto* tensor = std::get_if<Tensor>(&output);
      if (tensor != nullptr && (bytes += tensor->nbytes()) > kMostBytesInMemory)
        *tensor = spilled(*tensor);
    }
    phase.advance();
  }
}

std::vector<OutputAgreement> Judge::assess(const Program& program,
                                           std::span<const SampleCall> samples) const {
  Phase phase("judging", samples.size());
  std::map<size_t, OutputAgreement> by_method;
  LoadedProgram loaded;
  for (const SampleCall& sample : samples) {
    const std::vector<Value>& expected = expected_.at(&sample);
    by_method[sample.method].add(expected, run(program, loaded, sample));
    for (const Value& output : expected) release_pages_of(as_tensor(output).value_or(Tensor()));
    phase.advance();
  }
  std::vector<OutputAgreement> agreements;
  agreements.reserve(by_method.size());
  for (auto& entry : by_method) agreements.push_back(std::move(entry.second));
  return agreements;
}

}  // namespace etlens::quantizer
