#include <set>

#include <etlens/analysis/inspect/unknown_module.h>
#include <etlens/core/suggestion.h>

namespace etlens {
namespace {

// Those around them too, since a container such as a ModuleList is never called itself.
std::set<std::string_view> traced_modules(const Inspection& inspection) {
  std::set<std::string_view> paths;
  const auto add = [&](std::string_view path) {
    while (!path.empty() && paths.insert(path).second) {
      const size_t dot = path.rfind('.');
      path = path.substr(0, dot == std::string_view::npos ? 0 : dot);
    }
  };
  for (const InspectedBlock& block : inspection.blocks) {
    for (const InspectedEvent& event : block.events) {
      if (event.attribution.module) add(*event.attribution.module);
      for (const Node* node : event.attribution.nodes) add(node->origin.module());
    }
  }
  return paths;
}

// Users leave out the start of a path, so each is also tried by as many last parts as were given.
std::optional<std::string> closest_module(std::string_view given,
                                          const std::set<std::string_view>& modules) {
  const std::vector<std::string> paths(modules.begin(), modules.end());
  const size_t given_parts = split(given, '.').size();
  std::vector<std::string> endings;
  endings.reserve(paths.size());
  for (const std::string& path : paths) {
    const std::vector<std::string_view> parts = split(path, '.');
    endings.push_back(join(std::span(parts).last(std::min(given_parts, parts.size())), "."));
  }
  const std::optional<std::string> ending = closest_name(given, endings);
  if (!ending || modules.contains(*ending)) return ending;
  return paths[std::find(endings.begin(), endings.end(), *ending) - endings.begin()];
}

}  // namespace

std::optional<std::string> unknown_module_warning(const Inspection& inspection,
                                                  std::string_view path) {
  const std::set<std::string_view> modules = traced_modules(inspection);
  if (modules.contains(path)) return std::nullopt;
  const std::string warning = format("No traced operator lies in a module called {}.", path);
  if (modules.empty()) return warning + " These files name no modules; the export's ETRecord does.";
  if (const std::optional<std::string> closest = closest_module(path, modules)) {
    return format("{} Did you mean {}?", warning, *closest);
  }
  return warning + " `etlens inspect --by module` lists them.";
}

}  // namespace etlens
