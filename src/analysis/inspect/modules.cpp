#include <algorithm>
#include <set>

#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/inspect/modules.h>
#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

using ModulePaths = std::set<std::string_view>;

struct TracedModules {
  ModulePaths timed;    // Some stretch of time lies wholly inside each.
  ModulePaths reached;  // Also those that only share one with others, as in a delegate call.
};

// Those around it too, since a container such as a ModuleList is never called itself.
void add_with_parents(ModulePaths& paths, std::string_view path) {
  while (!path.empty() && paths.insert(path).second) {
    const size_t dot = path.rfind('.');
    path = path.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
}

TracedModules traced_modules(const Inspection& inspection) {
  TracedModules modules;
  for (const InspectedBlock& block : inspection.blocks) {
    for (const Cost& cost : costs_of(block)) {
      if (cost.place->module) add_with_parents(modules.timed, *cost.place->module);
      for (const Node* node : cost.place->nodes) {
        add_with_parents(modules.reached, node->origin.module());
      }
    }
  }
  modules.reached.insert(modules.timed.begin(), modules.timed.end());
  return modules;
}

std::string last_parts(std::string_view path, size_t count) {
  const std::vector<std::string_view> parts = split(path, '.');
  return join(std::span(parts).last(std::min(count, parts.size())), ".");
}

// Users leave out the start of a path, so each is tried by as many last parts as were given.
std::optional<std::string> closest_ending(std::string_view given, const ModulePaths& paths) {
  const size_t count = split(given, '.').size();
  std::vector<std::string> endings;
  endings.reserve(paths.size());
  for (const std::string_view path : paths) endings.push_back(last_parts(path, count));
  return closest_name(given, endings);
}

std::string path_ending_in(const std::string& ending, const ModulePaths& paths) {
  if (paths.contains(ending)) return ending;
  return std::string(*std::ranges::find_if(
      paths, [&](std::string_view path) { return path.ends_with("." + ending); }));
}

std::string no_such_module(std::string_view given, const ModulePaths& paths,
                           const std::optional<std::string>& meant) {
  const std::string warning = format("No traced operator lies in a module called {}.", given);
  if (paths.empty()) return warning + " These files name no modules; the export's ETRecord does.";
  if (meant) return format("{} Did you mean {}?", warning, *meant);
  return warning + " `etlens inspect --by module` lists them.";
}

}  // namespace

std::optional<double> time_in_module(const Inspection& inspection, std::string_view name) {
  const std::string parts = format(".{}.", name);
  const auto is_named = [&](const ModuleFrame& frame) {
    return frame.key == name || format(".{}.", frame.path).find(parts) != std::string::npos;
  };
  const auto lies_inside = [&](const Node* node) {
    return std::ranges::any_of(node->origin.modules, is_named);
  };
  std::optional<double> total;
  for (const InspectedBlock& block : inspection.blocks) {
    for (const Cost& cost : costs_of(block)) {
      const auto& nodes = cost.place->nodes;
      if (std::ranges::none_of(nodes, lies_inside)) continue;
      // What a call took beyond its timed layers belongs to no one of them.
      if (!cost.is_rest_of_call || std::ranges::all_of(nodes, lies_inside)) {
        total = total.value_or(0) + distribution_of(cost.times).avg;
      }
    }
  }
  return total;
}

std::optional<std::string> unknown_path_warning(const Inspection& inspection,
                                                std::string_view path) {
  const TracedModules modules = traced_modules(inspection);
  if (modules.timed.contains(path)) return std::nullopt;
  if (modules.reached.contains(path)) {
    return format(
        "{} has no time of its own: it ran as one with other modules, in a delegate call or a "
        "fused operator. `etlens inspect --by module` shows where the time went.",
        path);
  }
  std::optional<std::string> meant = closest_ending(path, modules.reached);
  if (meant) meant = path_ending_in(*meant, modules.reached);
  return no_such_module(path, modules.reached, meant);
}

std::string unknown_name_warning(const Inspection& inspection, std::string_view name) {
  const ModulePaths paths = traced_modules(inspection).reached;
  return no_such_module(name, paths, closest_ending(name, paths));
}

}  // namespace etlens
