#include <algorithm>
#include <map>

#include <etlens/analysis/diff/graph_changes.h>
#include <etlens/analysis/join/outline.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

std::string result_types_of(const OverviewNode& node) {
  return join(node.results, ", ", [](const NodeResult& result) { return result.type; });
}

// "[0.weight: f32[8], 1.weight: f32[8]]" as "[f32[8], f32[8]]".
std::string without_weight_names(std::string text) {
  for (size_t colon = text.find(": "); colon != std::string::npos; colon = text.find(": ")) {
    const size_t start = text.find_last_of("[ ", colon) + 1;
    text.erase(start, colon + 2 - start);
  }
  return text;
}

// The arguments that no other node computes, such as "stride=[2, 2]". Weights show only their type.
std::vector<std::string> settings_of(const OverviewNode& node) {
  std::vector<std::string> settings;
  for (const auto& [name, text] : node.arguments) {
    if (std::ranges::count(node.inputs, name, &NodeEdge::port) > 0) continue;
    settings.push_back(format("{}={}", name, without_weight_names(text)));
  }
  return settings;
}

std::string from_to(std::string_view before, std::string_view after) {
  return format("{} -> {}", before.empty() ? "none" : before, after.empty() ? "none" : after);
}

std::string settings_only_in(const OverviewNode& node, const OverviewNode& other) {
  std::vector<std::string> own = settings_of(node);
  for (const std::string& shared : settings_of(other)) std::erase(own, shared);
  return join(own);
}

// Reading an inserted node, or no longer a removed one, is a part of that other change.
bool is_rewired(const OverviewNode& before, const OverviewNode& after,
                const NodeMatching& matching) {
  if (before.inputs.size() != after.inputs.size()) return false;
  for (size_t i = 0; i < after.inputs.size(); ++i) {
    const NodeEdge& edge = after.inputs[i];
    const std::optional<size_t> expected = matching.new_of_old[before.inputs[i].node];
    if (!expected || !matching.old_of_new[edge.node]) continue;
    if (expected != edge.node || before.inputs[i].result != edge.result) return true;
  }
  return false;
}

std::optional<std::string> operator_change(const OverviewNode& before, const OverviewNode& after,
                                           const NodeMatching& matching) {
  if (result_types_of(before) != result_types_of(after)) {
    return from_to(result_types_of(before), result_types_of(after));
  }
  if (settings_of(before) != settings_of(after)) {
    return from_to(settings_only_in(before, after), settings_only_in(after, before));
  }
  if (is_rewired(before, after, matching)) return "reads other values";
  return std::nullopt;
}

std::optional<std::string> backend_change(const std::string& before, const std::string& after) {
  const bool may_be_same =
      !before.empty() && !after.empty() && (before == kUnnamedBackend || after == kUnnamedBackend);
  if (before == after || may_be_same) return std::nullopt;
  return from_to(before, after);
}

// The nodes without a partner, by module. A module that has some on both sides was lowered anew.
using LeftoversByModule = std::map<std::string, std::vector<const OverviewNode*>>;

LeftoversByModule leftovers_of(const MethodOverview& method,
                               const std::vector<std::optional<size_t>>& partners) {
  LeftoversByModule leftovers;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    if (!partners[i] && !node.module.empty()) leftovers[node.module].push_back(&node);
  }
  return leftovers;
}

// Adds a change for each stretch of nodes of which `detail_of(index)` says something.
template <class DetailOf>
void add_stretches(std::vector<GraphChange>& changes, GraphChange::Kind kind,
                   const MethodOverview& method, DetailOf detail_of) {
  const OverviewNode* previous = nullptr;  // If it is in a stretch.
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    const std::optional<std::string> detail = detail_of(i);
    if (!detail) {
      previous = nullptr;
      continue;
    }
    const bool goes_on =
        previous != nullptr &&
        (kind == GraphChange::Kind::Changed
             ? !node.module.empty() && node.module == previous->module
             : kind != GraphChange::Kind::Delegation || *detail == changes.back().detail);
    GraphChange& change = goes_on ? changes.back() : changes.emplace_back(GraphChange{kind});
    if (!node.module.empty() && std::ranges::count(change.modules, node.module) == 0) {
      change.modules.push_back(node.module);
    }
    change.nodes.push_back(node.name);
    change.ops.push_back(node.op);
    change.detail = *detail;  // The last operator gives the layer's result.
    previous = &node;
  }
}

}  // namespace

std::string form_of(const OverviewNode& node) {
  return result_types_of(node) + join(settings_of(node));
}

std::vector<NodeSummary> node_summaries_of(const MethodOverview& method) {
  std::vector<NodeSummary> summaries;
  for (const OverviewNode& node : method.nodes) {
    summaries.push_back({node.op,
                         form_of(node),
                         node.module,
                         node.source.text,
                         {},
                         node.kind == OverviewNode::Kind::Operator});
    for (const NodeEdge& edge : node.inputs) summaries.back().inputs.push_back(edge.node);
  }
  return summaries;
}

std::vector<GraphChange> graph_changes(const MethodOverview& before, const MethodOverview& after,
                                       const NodeMatching& matching) {
  using Kind = GraphChange::Kind;
  using Detail = std::optional<std::string>;
  std::vector<GraphChange> changes;
  const LeftoversByModule lost = leftovers_of(before, matching.new_of_old);
  const LeftoversByModule gained = leftovers_of(after, matching.old_of_new);
  add_stretches(changes, Kind::Removed, before, [&](size_t i) {
    const OverviewNode& node = before.nodes[i];
    return matching.new_of_old[i] || gained.contains(node.module) ? Detail()
                                                                  : result_types_of(node);
  });
  add_stretches(changes, Kind::Inserted, after, [&](size_t j) {
    const OverviewNode& node = after.nodes[j];
    return matching.old_of_new[j] || lost.contains(node.module) ? Detail() : result_types_of(node);
  });
  add_stretches(changes, Kind::Changed, after, [&](size_t j) -> Detail {
    const OverviewNode& node = after.nodes[j];
    if (const auto i = matching.old_of_new[j])
      return operator_change(before.nodes[*i], node, matching);
    if (!lost.contains(node.module)) return std::nullopt;
    return "was " +
           join(lost.at(node.module), ", ", [](const OverviewNode* old) { return old->op; });
  });
  add_stretches(changes, Kind::Delegation, after, [&](size_t j) -> Detail {
    const OverviewNode& node = after.nodes[j];
    if (const auto i = matching.old_of_new[j])
      return backend_change(before.nodes[*i].backend, node.backend);
    if (!lost.contains(node.module)) return std::nullopt;
    return backend_change(lost.at(node.module).back()->backend, node.backend);
  });
  return changes;
}

}  // namespace etlens
