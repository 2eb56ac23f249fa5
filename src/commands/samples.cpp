#include <cmath>

#include <etlens/commands/call_inputs.h>
#include <etlens/commands/samples.h>
#include <etlens/core/element_reader.h>
#include <etlens/core/progress.h>
#include <etlens/core/statistics.h>
#include <etlens/core/suggestion.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/module.h>

namespace etlens::commands {
namespace {

const Model& model_called(const GivenCall& call, const std::vector<Model>& models) {
  if (call.method.empty() && models.size() == 1) return models.front();
  const auto found =
      std::ranges::find(models, call.method.empty() ? "forward" : call.method, &Model::name);
  if (found != models.end()) return *found;
  if (!call.method.empty()) throw no_such_method(call.method, names_in(models), "");
  throw Error("the samples name no method, and there is none called forward",
              "Write --calibrate METHOD=DIR, for any of: " + join(names_in(models)));
}

// A program whose one method takes the model's inputs, checks its guards, and computes nothing. So
// a sample is refused in the words of `run`, and at next to no cost.
Module input_checker_for(Model model) {
  ExportedGraph& exported = model.exported;
  exported.graph.nodes.clear();
  exported.graph.outputs.clear();
  exported.output_roles.clear();
  exported.output_tree.reset();
  return Module(compiler::compile({std::move(model)}, {.checks_target = false}).program,
                {.mode = Mode::Faithful, .threads = 1});
}

// Attention adds a mask to its scores, in which -inf hides a position.
bool is_float_mask(const Tensor& tensor, const Model& model, size_t input) {
  const bool has_example = model.sample_inputs && input < model.sample_inputs->size();
  const auto* example = has_example ? std::get_if<Tensor>(&(*model.sample_inputs)[input]) : nullptr;
  if (example != nullptr && example->has_data() && count_non_finite(*example).inf > 0) return true;
  bool has_zero = false;
  bool has_other_number = false;
  for_each_element(tensor, [&](double element, int64_t) {
    has_zero |= element == 0;
    has_other_number |= element != 0 && std::isfinite(element);
  });
  return has_zero && !has_other_number;
}

void require_finite_input(const Value& value, const Model& model, size_t input) {
  const std::optional<Tensor> tensor = as_tensor(value);
  if (!tensor || !count_non_finite(*tensor).any()) return;
  const bool is_mask = is_float_mask(*tensor, model, input);
  for_each_element(*tensor, [&](double element, int64_t position) {
    if (std::isfinite(element) || (is_mask && element < 0)) return;
    throw Error(format("element {} of input {} is {}, so the sample has no range to calibrate on",
                       position, input, std::isnan(element) ? "NaN" : "infinite"),
                "Fix what prepared it, or leave the sample out");
  });
}

void check_sample(const GivenCall& call, const Model& model, Module& checker) {
  const std::vector<Value> inputs = inputs_of(call, checker.program().methods.front());
  try {
    checker.method(model.name).run(inputs);
  } catch (const Error& error) {  // It would name the model's file, but the sample is at fault.
    throw Error(error.cause(), error.remedy(), call.set.name);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    in_file(call.folder.empty() ? call.set.name : format("{}/input_{}.npy", call.folder, i), "",
            [&] { require_finite_input(inputs[i], model, i); });
  }
}

std::vector<Value> read_sample(const GivenCall& call, const Method& method) {
  std::vector<Value> inputs = inputs_of(call, method);
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = conformed(inputs[i], method.values[method.inputs[i]]);
  }
  return inputs;
}

}  // namespace

std::vector<GivenCall> calibration_calls(const std::vector<GivenCall>& given) {
  std::vector<GivenCall> calls;
  for (const GivenCall& each : given) {
    if (each.folder.empty()) {
      calls.push_back(each);
      continue;
    }
    for (const std::string& folder : call_folders(each.folder)) {
      calls.push_back({each.method, folder, {.name = folder}});
    }
  }
  return calls;
}

std::vector<quantizer::Sample> checked_samples(const std::vector<GivenCall>& calls,
                                               const std::vector<Model>& models) {
  Phase phase("checking samples", calls.size());
  std::map<std::string, std::shared_ptr<Module>> checkers;
  std::vector<quantizer::Sample> samples;
  samples.reserve(calls.size());
  for (const GivenCall& call : calls) {
    const Model& model = model_called(call, models);
    std::shared_ptr<Module>& checker = checkers[model.name];
    if (!checker) checker = std::make_shared<Module>(input_checker_for(model));
    check_sample(call, model, *checker);
    const auto read = [call, checker] {
      return read_sample(call, checker->program().methods.front());
    };
    samples.push_back({call.set.name, model.name, read});
    phase.advance();
  }
  return samples;
}

}  // namespace etlens::commands
