#include <filesystem>

#include <etlens/api/models.h>
#include <etlens/commands/commands.h>
#include <etlens/commands/quantize_options.h>
#include <etlens/commands/recipe_file.h>
#include <etlens/commands/samples.h>
#include <etlens/compiler/bound_dimension.h>
#include <etlens/compiler/llm/llm.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>

namespace etlens::commands {
namespace {

// A `name` is given to a lone model, and picks among several.
std::vector<Model> models_to_compile(const InputFiles& files, const std::string& name) {
  const File* file = files.find(FileKind::Export);
  if (file == nullptr) file = files.find(FileKind::Record);
  if (file == nullptr) files.fail_for_lack_of(FileKind::Export);
  std::vector<Model> found = read_models(*file);
  if (!name.empty() && found.size() == 1) found[0].name = name;
  const std::vector<std::string> names = names_in(found);
  std::erase_if(found, [&](const Model& model) { return !name.empty() && model.name != name; });
  if (found.empty()) throw no_such_method(name, names, file->name);
  return found;
}

std::vector<std::string> output_paths_of(const CompileRequest& request) {
  std::vector<std::string> paths = {request.output, request.record, request.weights,
                                    request.save_recipe};
  std::erase(paths, "");
  return paths;
}

// Quantizing may take minutes, so this finds what is wrong with the outputs beforehand.
void check_outputs(const CompileRequest& request, const std::vector<GivenCall>& samples) {
  if (request.output.empty() && !(request.record.empty() && request.weights.empty())) {
    throw Error("--record and --weights are written only with a program", "Give --output too");
  }
  ProtectedInputs inputs;
  for (const GivenCall& sample : samples) {
    if (sample.folder.empty()) continue;
    for (const std::string& path : test_case_paths(sample.folder)) inputs.add(path);
  }
  inputs.require_none_at(request.save_recipe);
  inputs.add(request.recipe);  // Only its own update may replace it.
  for (const std::string& path : {request.output, request.record, request.weights}) {
    inputs.require_none_at(path);
  }
  const std::vector<std::string> paths = output_paths_of(request);
  const OutputGroup dropped;
  for (const std::string& path : paths) {
    if (std::ranges::count(paths, path) > 1)
      throw Error("two outputs have the same name", "Give them a file each", path);
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) const OutputFile trial(path);
  }
}

void apply_max_dim(const std::string& text, std::span<Model> models) {
  in_file("--max-dim " + text, "Write it as INPUT:DIM=N, such as tokens:1=512", [&] {
    const size_t equals = text.rfind('=');
    const size_t colon = text.rfind(':', equals);
    require(equals != std::string::npos && colon != std::string::npos, "it lacks a : or an =");
    const auto dim = parse_integer(text.substr(colon + 1, equals - colon - 1));
    const auto most = parse_integer(text.substr(equals + 1));
    require(dim && most, "its dimension and its bound should be integers");
    compiler::bound_dimension(models, {text.substr(0, colon), dim.value_or(0), most.value_or(0)});
  });
}

std::vector<Model> models_of(const CompileRequest& request) {
  if (request.files.empty()) throw Error("there is no model to compile", "Give a .pt2");
  std::vector<Model> models;
  for (const auto& [name, source] : request.files) {
    const InputFiles files(std::vector{source}, {FileKind::Export, FileKind::Record});
    for (const std::string& path : output_paths_of(request)) files.require_no_input_at(path);
    for (Model& model : models_to_compile(files, name.empty() ? request.method : name)) {
      models.push_back(std::move(model));
    }
  }
  for (const std::string& bound : request.max_dim) apply_max_dim(bound, models);
  return models;
}

Value constant_in(const Json& item) {
  if (item.is_bool()) return item.as_bool();
  if (item.is_string()) return std::string(item.as_string());
  if (const auto integer = item.to_int()) return *integer;
  return item.as_double();
}

// As upstream's constant_methods, a list gives one output for each item.
compiler::ConstantMethods constants_of(const CompileRequest& request) {
  compiler::ConstantMethods constants;
  for (const auto& given : request.constant) {
    in_file("--constant " + given.first,
            R"(Write it as NAME=VALUE, with a value such as 3, 0.5, true, "text" or [1, 2])", [&] {
              require(!given.first.empty() && !constants.contains(given.first),
                      "it needs a name of its own");
              const JsonDocument value(given.second);
              const Json root = value.root();
              std::vector<Value>& outputs = constants[given.first];
              for (const Json& item : root.is_array() ? root.items() : std::vector(1, root))
                outputs.push_back(constant_in(item));
              require(!outputs.empty(), "its list is empty");
            });
  }
  return constants;
}

std::optional<compiler::LlmOptions> llm_options_of(const CompileRequest& request) {
  if (request.no_llm_kernels && !request.llm) throw Error("--no-llm-kernels needs --llm", "Add it");
  if (request.llm && request.separate_state && request.files.size() > 1)
    throw Error("the methods of an LLM must share their cache", "Leave out --separate-state");
  if (!request.llm) return std::nullopt;
  return compiler::LlmOptions{.uses_kernels = !request.no_llm_kernels};
}

void write_compiled(const Compilation& made, const CompileRequest& request) {
  const compiler::Compiled& compiled = made.compiled;
  const Phase phase("writing " + request.output);
  OutputGroup outputs;
  if (!request.record.empty())
    write_etrecord(compiled.lowered, compiled.debug_maps, request.record);
  if (!request.output.empty()) write_pte(compiled.program, request.output, request.weights);
  if (made.quantization && !request.save_recipe.empty()) {
    write_file(request.save_recipe, recipe_text(made.quantization->recipe));
  }
  outputs.commit();
}

void warn_of_samples(size_t given, size_t repeated, const Messages& messages) {
  constexpr size_t kAdvisedSamples = 16;
  if (repeated > 0) {
    messages.warn(format("Left out {} of the {} samples, for repeating an earlier one.", repeated,
                         with_commas(static_cast<int64_t>(given))));
  }
  if (given == 0 || given - repeated >= kAdvisedSamples) return;
  messages.warn(
      format("With only {}, the ranges and the measured accuracy may not hold for other inputs. "
             "Give {} or more, as varied as those in use.",
             counted(given - repeated, "distinct sample"), kAdvisedSamples));
}

void require_pass(const CompileRequest& request, const Target& target) {
  const std::vector<std::string> names = compiler::pass_names(target);
  if (std::ranges::count(names, request.dump_after) > 0) return;
  throw Error(format("the target {} has no pass called {}", request.target, request.dump_after),
              offer_of_names(request.dump_after, names));
}

// In the products and convolutions of floats, at the largest sizes.
double product_flops_of(const Graph& lowered) {
  double flops = 0;
  lowered.for_each_node([&](const Node& node, const Graph&) {
    const Traits& traits = traits_of(node.op);
    if (!traits.is_product()) return;
    const TensorType& result = *lowered.type_of(value_names(node.outputs).at(0));
    if (!is_floating(result.dtype) || result.dtype == DType::Float64) return;
    std::vector<Dims> operands;
    for (const std::string_view name : operand_names(node)) {
      if (const TensorType* type = lowered.type_of(name)) operands.push_back(largest_sizes(*type));
    }
    flops += traits.count_flops(operands, largest_sizes(result));
  });
  return flops;
}

std::string faster_target_for(const compiler::Compiled& compiled) {
  constexpr double kNotableFlops = 2e6;  // About a millisecond of the portable kernels.
  const bool is_heavy = std::ranges::any_of(compiled.lowered, [](const Model& model) {
    return product_flops_of(model.exported.graph) >= kNotableFlops;
  });
  return std::string(is_heavy ? recommended_format().facts.target_name : "");
}

}  // namespace

std::vector<std::string> all_pass_names() {
  std::vector<std::string> names;
  for (const std::string& target : target_names()) {
    for (std::string& name : compiler::pass_names(target_named(target))) {
      if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
  }
  return names;
}

Compilation compile(const CompileRequest& request, const Messages& messages) {
  std::optional<quantizer::Options> quantizing = quantize_options_of(request);
  const std::vector<GivenCall> samples = calibration_calls(request.calibrate);
  check_outputs(request, samples);
  const Release oldest =
      request.runtime_version.empty() ? kNewestRelease : parse_release(request.runtime_version);
  const Target& target = target_named(request.target, oldest);
  if (!request.dump_after.empty()) require_pass(request, target);

  Compilation result;
  const auto keep_dump = [&](std::string_view pass, const Model& model) {
    if (pass != request.dump_after) return;
    result.dump +=
        format("{}, after {}\n{}\n", printable(model.name), pass, graph_text(model.exported, {}));
  };
  compiler::CompileOptions options{.optimize = request.optimize,
                                   .shares_state = !request.separate_state,
                                   .keeps_guards = !request.no_guards,
                                   .target = &target,
                                   .oldest_runtime = oldest,
                                   .llm = llm_options_of(request),
                                   .constants = constants_of(request)};
  if (!request.dump_after.empty()) options.after_pass = keep_dump;
  std::vector<Model> models = models_of(request);
  if (quantizing) {
    quantizing->samples = checked_samples(samples, models);
    quantizer::Quantized quantized = quantizer::quantize(std::move(models), options, *quantizing);
    warn_of_samples(samples.size(), quantized.report.repeated_samples, messages);
    result.compiled = std::move(quantized.compiled);
    result.quantization = std::move(quantized.report);
  } else {
    result.compiled = compiler::compile(std::move(models), options);
  }
  if (request.llm) compiler::hide_decode_from_runner(result.compiled);
  const std::vector<Finding> faults = etlens::verify(result.compiled.program, nullptr).problems;
  check_invariant(faults.empty(), "the compiled program is faulty, which -O0 may avoid: {}",
                  faults.empty() ? "" : faults[0].problem.message);
  result.needs = release_needs(result.compiled.program);
  check_invariant(result.needs.release <= oldest, "the program needs ExecuTorch {}",
                  to_string(result.needs));
  if (&target == &portable_target()) result.faster_target = faster_target_for(result.compiled);
  if (result.meets_budget()) write_compiled(result, request);
  return result;
}

}  // namespace etlens::commands
