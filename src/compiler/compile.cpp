#include <array>
#include <set>

#include <etlens/compiler/compile.h>
#include <etlens/compiler/emit.h>
#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/stock_check.h>
#include <etlens/compiler/training.h>
#include <etlens/core/error.h>
#include <etlens/core/progress.h>
#include <etlens/program/structure.h>
#include <etlens/runtime/replan.h>

namespace etlens::compiler {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Model&, const CompileOptions&);
  bool is_optimization;
};

template <void (*kPass)(Model&)>
void without_options(Model& model, const CompileOptions& /*options*/) {
  kPass(model);
}

void decompose_with(Model& model, const CompileOptions& options) {
  decompose(model, options.keeps_guards);
}

// After these, a graph's outputs say which buffers it changes.
constexpr std::array<Pass, 3> kFirstPasses = {{
    {"inline_wrappers", without_options<inline_wrappers>, false},
    {"functionalize", without_options<functionalize>, false},
    {"return_trained_parameters", without_options<return_trained_parameters>, false},
}};

constexpr std::array<Pass, 10> kLaterPasses = {{
    {"decompose", decompose_with, false},
    {"simplify", without_options<simplify>, true},
    {"fold_constants", without_options<fold_constants>, true},
    {"fold_batch_norms", without_options<fold_batch_norms>, true},
    {"choose_fast_forms", without_options<choose_fast_forms>, true},
    {"fold_constants", without_options<fold_constants>, true},
    {"simplify", without_options<simplify>, true},
    {"merge_duplicates", without_options<merge_duplicates>, true},
    {"remove_dead_code", without_options<remove_dead_code>, true},
    {"schedule", without_options<schedule>, true},
}};

void number_nodes(Graph& graph, int64_t& last_handle) {
  for (Node& node : graph.nodes) {
    node.origin.debug_handle = ++last_handle;
    edit_bodies(node, [&](Graph& body) { number_nodes(body, last_handle); });
  }
}

void run_passes(std::span<const Pass> passes, Model& model, const CompileOptions& options) {
  for (const Pass& pass : passes) {
    if (pass.is_optimization && !options.optimize) continue;
    const Phase phase{std::string(pass.name)};
    pass.run(model, options);
    if (options.after_pass) options.after_pass(pass.name, model);
  }
}

MethodWriter translate(Model& model, const CompileOptions& options) {
  run_passes(kLaterPasses, model, options);
  if (options.is_for_stock) require_right_on_stock(model);
  int64_t last_handle = 0;
  number_nodes(model.exported.graph, last_handle);
  return emit(model);
}

[[noreturn]] void refuse_as_inconsistent(const std::exception& failed_check) {
  throw Error(format("its graph contradicts itself ({})", failed_check.what()),
              "Export it again. If this is just what torch.export saved, report it as a bug");
}

// The passes count on what torch.export guarantees, such as a type for each value, and reach for it
// through checked accessors.
template <class Work>
auto in_model(const Model& model, Work work) {
  return in_file(model.file_name, "", [&] {
    try {
      return work();
    } catch (const std::logic_error& error) {
      refuse_as_inconsistent(error);
    } catch (const std::bad_variant_access& error) {
      refuse_as_inconsistent(error);
    }
  });
}

// Planning also checks that no value is overwritten while it is needed. Each method is planned
// alone, so that an error names the file that it came from.
void add_planned(MethodWriter written, const Model& model, const CompileOptions& options,
                 Compiled& compiled) {
  Program alone{model.file_name, {std::move(written.method)}};
  require_well_formed(alone);
  ReplanOptions planning{.alignment = kDefaultAlignment};
  if (options.plans_quickly) planning.planner = {.steps = 0, .threads = 1};
  const std::vector<ArenaPlan> arenas = replan(alone, {{}}, planning).front();
  uint64_t lower_bound = arenas.front().lower_bound;
  if (arenas.size() > 1) lower_bound += arenas.back().bytes;
  compiled.lower_bounds.push_back(lower_bound);
  compiled.program.methods.push_back(std::move(alone.methods[0]));
  compiled.debug_maps.push_back(std::move(written.debug_map));
}

}  // namespace

Compiled compile(std::vector<Model> models, const CompileOptions& options) {
  Compiled compiled;
  Phase phase("compiling", models.size());
  std::set<std::string_view> names;
  for (Model& model : models) {
    if (!names.insert(model.name).second) {
      throw Error(format("two methods are called {}", model.name), "Name each, as in encode=a.pt2");
    }
    in_model(model, [&] { run_passes(kFirstPasses, model, options); });
  }
  if (models.size() > 1) compiled.state = gather_state(models, options.shares_state);

  std::vector<MethodWriter> written;
  written.reserve(models.size());
  for (Model& model : models) {
    written.push_back(in_model(model, [&] { return translate(model, options); }));
  }
  place_state(compiled.state.buffers, written);
  for (size_t i = 0; i < models.size(); ++i) {
    add_planned(std::move(written[i]), models[i], options, compiled);
    phase.advance();
  }
  for (const Model& model : models) {
    for (Method& method : training_metadata(model)) {
      compiled.program.methods.push_back(std::move(method));
      compiled.lower_bounds.push_back(0);
    }
  }
  if (!models.empty()) compiled.program.file_name = models.front().file_name;
  compiled.lowered = std::move(models);
  return compiled;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  const auto add = [&](const Pass& pass) {
    if (std::find(names.begin(), names.end(), pass.name) == names.end()) {
      names.emplace_back(pass.name);
    }
  };
  std::for_each(kFirstPasses.begin(), kFirstPasses.end(), add);
  std::for_each(kLaterPasses.begin(), kLaterPasses.end(), add);
  return names;
}

}  // namespace etlens::compiler
