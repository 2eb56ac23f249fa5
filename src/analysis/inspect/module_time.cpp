#include <algorithm>

#include <etlens/analysis/inspect/costs.h>
#include <etlens/analysis/inspect/module_time.h>
#include <etlens/core/error.h>

namespace etlens {

std::optional<double> time_in_module(const Inspection& inspection, std::string_view name) {
  const std::string parts = format(".{}.", name);
  const auto is_named = [&](const ModuleFrame& frame) {
    return frame.key == name || format(".{}.", frame.path).find(parts) != std::string::npos;
  };
  const auto lies_inside = [&](const Node* node) {
    return std::any_of(node->origin.modules.begin(), node->origin.modules.end(), is_named);
  };
  std::optional<double> total;
  for (const InspectedBlock& block : inspection.blocks) {
    for (const Cost& cost : costs_of(block)) {
      const auto& nodes = cost.place->nodes;
      if (std::none_of(nodes.begin(), nodes.end(), lies_inside)) continue;
      // What a call took beyond its timed layers belongs to no one of them.
      if (!cost.is_rest_of_call || std::all_of(nodes.begin(), nodes.end(), lies_inside)) {
        total = total.value_or(0) + distribution_of(cost.times).avg;
      }
    }
  }
  return total;
}

}  // namespace etlens
