#include <array>

#include <etlens/compiler/compile.h>
#include <etlens/compiler/emit.h>
#include <etlens/compiler/nodes.h>
#include <etlens/compiler/passes/passes.h>
#include <etlens/core/error.h>
#include <etlens/core/progress.h>
#include <etlens/program/structure.h>
#include <etlens/runtime/replan.h>

namespace etlens::compiler {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Model&);
  bool is_optimization;
};

constexpr std::array<Pass, 12> kPasses = {{
    {"inline_wrappers", inline_wrappers, false},
    {"functionalize", functionalize, false},
    {"decompose", decompose, false},
    {"simplify", simplify, true},
    {"fold_constants", fold_constants, true},
    {"fold_batch_norms", fold_batch_norms, true},
    {"choose_fast_forms", choose_fast_forms, true},
    {"fold_constants", fold_constants, true},
    {"simplify", simplify, true},
    {"merge_duplicates", merge_duplicates, true},
    {"remove_dead_code", remove_dead_code, true},
    {"schedule", schedule, true},
}};

void number_nodes(Graph& graph, int64_t& last_handle) {
  for (Node& node : graph.nodes) {
    node.origin.debug_handle = ++last_handle;
    edit_bodies(node, [&](Graph& body) { number_nodes(body, last_handle); });
  }
}

void lower(Model& model, const CompileOptions& options) {
  for (const Pass& pass : kPasses) {
    if (pass.is_optimization && !options.optimize) continue;
    const Phase phase{std::string(pass.name)};
    pass.run(model);
    if (options.after_pass) options.after_pass(pass.name, model);
  }
  int64_t last_handle = 0;
  number_nodes(model.exported.graph, last_handle);
}

[[noreturn]] void refuse_as_inconsistent(const std::exception& failed_check) {
  throw Error(format("its graph contradicts itself ({})", failed_check.what()),
              "Export it again. If this is just what torch.export saved, report it as a bug");
}

// The passes count on what torch.export guarantees, such as a type for each value, and reach for it
// through checked accessors.
MethodWriter translate(Model& model, const CompileOptions& options) {
  try {
    lower(model, options);
    return emit(model);
  } catch (const std::logic_error& error) {
    refuse_as_inconsistent(error);
  } catch (const std::bad_variant_access& error) {
    refuse_as_inconsistent(error);
  }
}

}  // namespace

Compiled compile(std::vector<Model> models, const CompileOptions& options) {
  Compiled compiled;
  Phase phase("compiling", models.size());
  for (Model& model : models) {
    if (compiled.program.find_method(model.name) != nullptr) {
      throw Error(format("two methods are called {}", model.name), "Name each, as in encode=a.pt2");
    }
    MethodWriter written = in_file(model.file_name, "", [&] { return translate(model, options); });
    // One at a time, or state that happens to lie alike in two methods would be taken for shared.
    // Planning also checks that no value is overwritten while it is needed.
    Program alone{model.file_name, {std::move(written.method)}};
    require_well_formed(alone);
    ReplanOptions planning;
    if (options.plans_quickly) planning.planner = {.steps = 0, .threads = 1};
    compiled.lower_bounds.push_back(replan(alone, {{}}, planning)[0][0].lower_bound);
    compiled.program.methods.push_back(std::move(alone.methods[0]));
    compiled.debug_maps.push_back(std::move(written.debug_map));
    phase.advance();
  }
  if (!models.empty()) compiled.program.file_name = models.front().file_name;
  compiled.lowered = std::move(models);
  return compiled;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (std::find(names.begin(), names.end(), pass.name) == names.end())
      names.emplace_back(pass.name);
  }
  return names;
}

}  // namespace etlens::compiler
