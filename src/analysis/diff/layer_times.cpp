#include <map>
#include <set>

#include <etlens/analysis/diff/layer_times.h>

namespace etlens {
namespace {

// Names that may coincide, such as a module's and a node's, stay apart by their kind.
enum class TimedPart { Module, Node, DelegateCall };
using LayerKey = std::pair<TimedPart, std::string>;
using TimesByLayer = std::map<LayerKey, std::vector<double>>;

LayerKey layer_of_node(const OverviewNode& node) {
  return node.module.empty() ? LayerKey(TimedPart::Node, node.name)
                             : LayerKey(TimedPart::Module, node.module);
}

std::optional<LayerKey> delegate_call_around(const MethodOverview& method,
                                             std::optional<size_t> group) {
  for (; group; group = method.groups[*group].parent) {
    const NodeGroup& each = method.groups[*group];
    if (each.kind == NodeGroup::Kind::Partition)
      return LayerKey(TimedPart::DelegateCall, each.name);
  }
  return std::nullopt;
}

// A delegate call keeps the time that its backend gives to no node.
std::optional<LayerKey> layer_of_slice(const MethodOverview& method, const TimelineSlice& slice) {
  if (slice.node && (slice.is_in_delegate || !slice.group)) {
    return layer_of_node(method.nodes[*slice.node]);
  }
  return delegate_call_around(method, slice.group);
}

TimesByLayer times_by_layer(const MethodOverview& method) {
  TimesByLayer times;
  for (size_t call = 0; call < method.timeline.size(); ++call) {
    std::vector<double*> owners;  // By depth, the sum that each open slice counts towards.
    for (const TimelineSlice& slice : method.timeline[call].slices) {
      owners.resize(slice.depth);
      double* outer = owners.empty() ? nullptr : owners.back();
      double* own = outer;
      if (const std::optional<LayerKey> layer = layer_of_slice(method, slice)) {
        own = &times.try_emplace(*layer, method.timeline.size()).first->second[call];
      }
      if (own != outer) {
        *own += slice.duration;
        if (outer != nullptr) *outer -= slice.duration;
      }
      owners.push_back(own);
    }
  }
  return times;
}

// Each old layer goes with the new one that has its first matched node.
std::map<LayerKey, LayerKey> layer_partners(const MethodOverview& before,
                                            const MethodOverview& after,
                                            const NodeMatching& matching) {
  std::map<LayerKey, LayerKey> partners;
  for (size_t i = 0; i < before.nodes.size(); ++i) {
    if (!matching.new_of_old[i]) continue;
    const OverviewNode& old_node = before.nodes[i];
    const OverviewNode& new_node = after.nodes[*matching.new_of_old[i]];
    partners.emplace(layer_of_node(old_node), layer_of_node(new_node));
    const std::optional<LayerKey> old_call = delegate_call_around(before, old_node.group);
    const std::optional<LayerKey> new_call = delegate_call_around(after, new_node.group);
    if (old_call && new_call) partners.emplace(*old_call, *new_call);
  }
  // A module whose operators were all replaced is known only by its path.
  std::set<LayerKey> taken;
  for (const auto& pair : partners) taken.insert(pair.second);
  for (const OverviewNode& node : before.nodes) {
    const LayerKey layer = layer_of_node(node);
    if (!node.module.empty() && !taken.contains(layer)) partners.emplace(layer, layer);
  }
  return partners;
}

// The layers of `method` with a node that has no equal in `other`.
std::set<LayerKey> altered_layers(const MethodOverview& method, const MethodOverview& other,
                                  const std::vector<std::optional<size_t>>& partners) {
  std::set<LayerKey> layers;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    const OverviewNode* partner = partners[i] ? &other.nodes[*partners[i]] : nullptr;
    if (partner != nullptr && node.backend.empty() == partner->backend.empty() &&
        form_of(node) == form_of(*partner)) {
      continue;
    }
    layers.insert(layer_of_node(node));
    if (const auto call = delegate_call_around(method, node.group)) layers.insert(*call);
  }
  return layers;
}

}  // namespace

std::vector<LayerTimes> paired_layer_times(const MethodOverview& before,
                                           const MethodOverview& after,
                                           const NodeMatching& matching) {
  const std::map<LayerKey, LayerKey> partners = layer_partners(before, after, matching);
  const std::set<LayerKey> old_altered = altered_layers(before, after, matching.new_of_old);
  const std::set<LayerKey> new_altered = altered_layers(after, before, matching.old_of_new);
  TimesByLayer unpaired = times_by_layer(after);
  std::vector<LayerTimes> layers;
  for (auto& [key, times] : times_by_layer(before)) {
    LayerTimes& layer = layers.emplace_back(LayerTimes{key.second, "", std::move(times)});
    const auto partner = partners.find(key);
    if (partner == partners.end()) continue;
    if (auto found = unpaired.extract(partner->second)) {
      layer.new_name = found.key().second;
      layer.does_same_work = !old_altered.contains(key) && !new_altered.contains(found.key());
      layer.after = std::move(found.mapped());
    }
  }
  for (auto& [key, times] : unpaired) layers.push_back({"", key.second, {}, std::move(times)});
  return layers;
}

}  // namespace etlens
