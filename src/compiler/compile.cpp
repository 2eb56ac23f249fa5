#include <array>
#include <set>

#include <etlens/compiler/compile.h>
#include <etlens/compiler/decompose/decompose.h>
#include <etlens/compiler/draft.h>
#include <etlens/compiler/emit.h>
#include <etlens/compiler/functionalize/functionalize.h>
#include <etlens/compiler/llm/llm.h>
#include <etlens/compiler/replan.h>
#include <etlens/compiler/share_state.h>
#include <etlens/compiler/to_graph.h>
#include <etlens/compiler/training.h>
#include <etlens/core/progress.h>
#include <etlens/graph/consistency.h>
#include <etlens/ir/verify.h>
#include <etlens/program/structure.h>
#include <etlens/targets/target.h>

namespace etlens::compiler {
namespace {

struct GraphPass {
  std::string_view name;
  void (*rewrite)(Model&, const OperatorTable&);
};

// After these, a graph's outputs say which buffers it changes.
constexpr std::array<GraphPass, 3> kGraphPasses = {{
    {"inline_wrappers", [](Model& model, const OperatorTable&) { inline_wrappers(model); }},
    {"functionalize", functionalize},
    {"return_trained_parameters",
     [](Model& model, const OperatorTable&) { return_trained_parameters(model); }},
}};

constexpr std::string_view kDecompose = "decompose";
constexpr std::string_view kLlm = "llm";

void prepare(Model& model, const CompileOptions& options) {
  require_consistent(model);
  for (const GraphPass& pass : kGraphPasses) {
    const Phase phase{std::string(pass.name)};
    pass.rewrite(model, *options.operators);
    if (options.after_pass) options.after_pass(pass.name, model);
  }
}

void run_passes(std::span<const ir::Pass> passes, ir::Function& function, const Model& model,
                const CompileOptions& options) {
  for (const ir::Pass& pass : passes) {
    if (!options.optimize && !pass.is_required) continue;
    const Phase phase{std::string(pass.name)};
    pass.run(function);
    if (options.after_pass) options.after_pass(pass.name, to_graph(function, model));
  }
}

// Adds the model to the module, and frees its graph.
ir::Function& lower(Model& model, const CompileOptions& options, ir::Module& module) {
  const Phase phase{std::string(kDecompose)};
  ir::Function& function = decompose(model, options, module);
  model.exported.graph = {};
  model.weights.clear();
  if (options.after_pass) options.after_pass(kDecompose, to_graph(function, model));
  return function;
}

void check_for_target(ir::Function& function, const CompileOptions& options) {
  if (options.oldest_runtime < kNewestRelease)
    ir::spell_for_release(function, options.oldest_runtime);
  ir::verify(function, "the last pass");
  if (options.checks_target && options.target->check != nullptr) options.target->check(function);
}

// Planning also checks that no value is overwritten while it is needed. Each method is planned
// alone, so that an error names the file that it came from.
void add_planned(MethodWriter written, const Model& model, const CompileOptions& options,
                 Compiled& compiled) {
  written.method.input_tree = model.exported.input_tree;
  written.method.output_tree = model.exported.output_tree;
  Program alone{model.file_name, {std::move(written.method)}};
  require_well_formed(alone);
  ReplanOptions planning{.alignment = kDefaultAlignment};
  if (options.plans_quickly) planning.planner = {.steps = 0, .threads = 1};
  AccessHints hints;
  for (const auto& [instruction, count] : written.debug_map.delegate_output_counts) {
    hints.output_counts[instruction] = count;
    planning.tail_padding = {options.target->tail_padding};
  }
  const std::vector<ArenaPlan> arenas = replan(alone, {hints}, planning).front();
  uint64_t lower_bound = arenas.front().lower_bound;
  if (arenas.size() > 1) lower_bound += arenas.back().bytes;
  compiled.lower_bounds.push_back(lower_bound);
  compiled.program.methods.push_back(std::move(alone.methods[0]));
  compiled.debug_maps.push_back(std::move(written.debug_map));
}

void add_constant_method(const ConstantMethods::value_type& constant, Compiled& compiled) {
  if (compiled.program.find_method(constant.first) != nullptr)
    throw Error(format("two methods are called {}", constant.first), "Rename one of them");
  MethodWriter writer;
  writer.method.name = constant.first;
  for (const Value& value : constant.second) writer.method.outputs.push_back(writer.literal(value));
  compiled.program.methods.push_back(std::move(writer.method));
  compiled.lower_bounds.push_back(0);
}

}  // namespace

Draft start_compiling(std::vector<Model> models, const CompileOptions& options, size_t pass_count) {
  const Phase phase("compiling");
  std::set<std::string_view> names;
  for (Model& model : models) {
    if (!names.insert(model.name).second) {
      throw Error(format("two methods are called {}", model.name), "Name each, as in encode=a.pt2");
    }
    in_file(model.file_name, "", [&] { prepare(model, options); });
  }
  ProgramState state = gather_state(models, options.shares_state);
  const auto has_weights = [](const Model& model) { return !model.weights.empty(); };
  const bool shares_weights = std::ranges::count_if(models, has_weights) > 1;
  Draft draft{std::move(models), state, {.state = state.buffers}, pass_count};
  for (Model& model : draft.models) {
    in_file(model.file_name, "",
            [&] { lower(model, options, draft.module).shares_weights = shares_weights; });
  }
  if (options.llm) draft.llm = rewrite_as_llm(draft, options);
  for (size_t i = 0; i < draft.models.size(); ++i) {
    const Model& model = draft.models[i];
    ir::Function& function = draft.module.methods[i];
    if (options.llm && options.after_pass) options.after_pass(kLlm, to_graph(function, model));
    in_file(model.file_name, "", [&] {
      run_passes(std::span(options.target->passes).first(pass_count), function, model, options);
    });
  }
  return draft;
}

Compiled finish_compiling(Draft draft, const CompileOptions& options) {
  const std::vector<Model>& models = draft.models;
  Phase phase("compiling", models.size());
  Compiled compiled;
  std::vector<MethodWriter> written;
  for (size_t i = 0; i < models.size(); ++i) {
    in_file(models[i].file_name, "", [&] {
      ir::Function& function = draft.module.methods[i];
      if (options.llm && !options.llm->keeps_all_logits && is_llm_method(function.name))
        ir::Pass{kLlm, keep_last_logits}.run(function);
      run_passes(std::span(options.target->passes).subspan(draft.passes_done), function, models[i],
                 options);
      check_for_target(function, options);
      written.push_back(emit(function, *options.target, compiled.program.named_data));
      compiled.lowered.push_back(to_graph(function, models[i]));
    });
  }
  if (models.size() > 1 || draft.llm) {
    place_state(draft.state.buffers, written);
    compiled.state = std::move(draft.state);
  }
  for (size_t i = 0; i < models.size(); ++i) {
    add_planned(std::move(written[i]), models[i], options, compiled);
    phase.advance();
  }
  for (const Model& model : models) {
    for (const auto& constant : training_metadata(model)) add_constant_method(constant, compiled);
  }
  compiled.llm = std::move(draft.llm);
  const ConstantMethods constants =
      compiled.llm ? with_llm_metadata(options.constants, *compiled.llm) : options.constants;
  for (const auto& constant : constants) add_constant_method(constant, compiled);
  if (!models.empty()) compiled.program.file_name = models.front().file_name;
  return compiled;
}

Compiled compile(std::vector<Model> models, const CompileOptions& options) {
  return finish_compiling(start_compiling(std::move(models), options, 0), options);
}

std::vector<std::string> pass_names(const Target& target) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  };
  for (const GraphPass& pass : kGraphPasses) add(pass.name);
  add(kDecompose);
  add(kLlm);
  for (const ir::Pass& pass : target.passes) add(pass.name);
  return names;
}

}  // namespace etlens::compiler
