#include <algorithm>
#include <functional>
#include <map>

#include <etlens/analysis/diff/node_matching.h>
#include <etlens/analysis/diff/sequence_alignment.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

// "[0.weight: f32[8], 1.weight: f32[8]]" as "[f32[8], f32[8]]".
std::string without_weight_names(std::string text) {
  for (size_t colon = text.find(": "); colon != std::string::npos; colon = text.find(": ")) {
    const size_t start = text.find_last_of("[ ", colon) + 1;
    text.erase(start, colon + 2 - start);
  }
  return text;
}

// The part of a module's path that survives renumbering.
std::string without_numbers(std::string path) {
  std::erase_if(path, [](char letter) { return letter >= '0' && letter <= '9'; });
  return path;
}

std::vector<NodeTraits> node_traits_of(const MethodOverview& method) {
  const std::hash<std::string> hash;
  std::vector<NodeTraits> traits;
  traits.reserve(method.nodes.size());
  const OverviewNode* previous = nullptr;
  for (const OverviewNode& node : method.nodes) {
    const auto op_of = [&](const NodeEdge& edge) { return method.nodes[edge.node].op; };
    // Without modules, work on weights alone belongs to the operator that follows.
    const bool starts_layer =
        previous == nullptr || previous->kind != OverviewNode::Kind::Operator ||
        (node.module.empty() && previous->module.empty() ? !previous->inputs.empty()
                                                         : node.module != previous->module);
    traits.push_back({.op = hash(node.op),
                      .form = hash(result_types_of(node) + join(settings_of(node))),
                      .role = hash(without_numbers(node.module)),
                      .module = hash(node.module),
                      .producers = hash(join(node.inputs, " ", op_of)),
                      .starts_layer = starts_layer});
    previous = &node;
  }
  return traits;
}

// Independent nodes may run in any order. So of those left over, two are partners if they are alike
// and read the same values. Nodes that read only weights follow their readers.
void match_moved_nodes(const MethodOverview& before, const MethodOverview& after,
                       const std::vector<NodeTraits>& old_traits,
                       const std::vector<NodeTraits>& new_traits, NodeMatching& matching) {
  const auto pair_if_alike = [&](size_t i, size_t j) {
    if (matching.new_of_old[i] || matching.old_of_new[j] || old_traits[i].op != new_traits[j].op ||
        old_traits[i].form != new_traits[j].form || old_traits[i].role != new_traits[j].role) {
      return;
    }
    matching.new_of_old[i] = j;
    matching.old_of_new[j] = i;
  };
  std::multimap<size_t, size_t> leftover_by_op;
  for (size_t i = 0; i < before.nodes.size(); ++i) {
    if (!matching.new_of_old[i]) leftover_by_op.emplace(old_traits[i].op, i);
  }
  const auto is_same_value = [&](const NodeEdge& a, const NodeEdge& b) {
    return matching.new_of_old[a.node] == b.node ||
           (before.nodes[a.node].inputs.empty() && after.nodes[b.node].inputs.empty() &&
            !matching.new_of_old[a.node] && !matching.old_of_new[b.node]);
  };
  for (size_t j = 0; j < after.nodes.size(); ++j) {
    const std::vector<NodeEdge>& inputs = after.nodes[j].inputs;
    const auto [first, last] = leftover_by_op.equal_range(new_traits[j].op);
    for (auto old = first; old != last && !inputs.empty() && !matching.old_of_new[j]; ++old) {
      const std::vector<NodeEdge>& old_inputs = before.nodes[old->second].inputs;
      if (std::equal(old_inputs.begin(), old_inputs.end(), inputs.begin(), inputs.end(),
                     is_same_value)) {
        pair_if_alike(old->second, j);
      }
    }
    if (!matching.old_of_new[j]) continue;
    const std::vector<NodeEdge>& old_inputs = before.nodes[*matching.old_of_new[j]].inputs;
    for (size_t k = 0; k < std::min(inputs.size(), old_inputs.size()); ++k) {
      pair_if_alike(old_inputs[k].node, inputs[k].node);
    }
  }
}

}  // namespace

std::string result_types_of(const OverviewNode& node) {
  return join(node.results, ", ", [](const NodeResult& result) { return result.type; });
}

std::vector<std::string> settings_of(const OverviewNode& node) {
  std::vector<std::string> settings;
  for (const auto& argument : node.arguments) {
    const auto feeds_it = [&](const NodeEdge& edge) { return edge.port == argument.first; };
    if (std::any_of(node.inputs.begin(), node.inputs.end(), feeds_it)) continue;
    settings.push_back(format("{}={}", argument.first, without_weight_names(argument.second)));
  }
  return settings;
}

NodeMatching match_nodes(const MethodOverview& before, const MethodOverview& after) {
  const std::vector<NodeTraits> old_traits = node_traits_of(before);
  const std::vector<NodeTraits> new_traits = node_traits_of(after);
  NodeMatching matching;
  matching.new_of_old.resize(before.nodes.size());
  matching.old_of_new.resize(after.nodes.size());
  for (const auto& [i, j] : align_sequences(old_traits, new_traits)) {
    matching.new_of_old[i] = j;
    matching.old_of_new[j] = i;
  }
  match_moved_nodes(before, after, old_traits, new_traits, matching);
  return matching;
}

}  // namespace etlens
