#include <etlens/analysis/join/alignment.h>
#include <etlens/analysis/join/layer_order.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

constexpr int kStepOfSameNode = 1;  // An exporter may spell one operator as several.
constexpr int kResultOfOtherSize = 2;
constexpr int kAuxiliaryWithoutNode = 1;
constexpr int kLayerWithoutNode = 3;
constexpr int kProductWithoutPartner = 8;

int cost_without_node(const LayerKind& kind) {
  if (kind.is_product()) return kProductWithoutPartner;
  return kind.is_auxiliary() ? kAuxiliaryWithoutNode : kLayerWithoutNode;
}

// A batch norm or an activation that has no layer is a part of the one before it.
void add_folded_nodes(std::vector<LinkedLayer>& linked, const MethodGraph& graph) {
  std::set<const Node*> taken;
  for (const LinkedLayer& layer : linked) {
    if (!layer.nodes.empty()) taken.insert(layer.nodes[0].node);
  }
  for (LinkedLayer& layer : linked) {
    while (!layer.nodes.empty() && layer.kinds[0]->has_filter()) {
      const PlacedNode* next = graph.only_reader(layer.nodes.back());
      if (next == nullptr || !taken.insert(next->node).second) break;
      const std::string_view op = OpName(next->node->op).base;
      if (!is_batch_norm(*next->node) && op != "relu" && op != "hardtanh") break;
      layer.nodes.push_back(*next);
    }
  }
}

}  // namespace

std::vector<LinkedLayer> link_in_order(std::span<const OrderedLayer> layers,
                                       const DelegateFormat& backend, const MethodGraph& graph,
                                       int32_t instruction) {
  std::vector<LinkedLayer> linked;
  linked.reserve(layers.size());
  for (const OrderedLayer& layer : layers) linked.push_back({{layer.kind}});
  const std::vector<PlacedNode> nodes = graph.nodes_of_call(instruction);
  if (layers.size() * nodes.size() > kMostAlignmentCells) return linked;

  // For each kind, the nodes that may become it.
  std::map<const LayerKind*, std::vector<bool>> fits;
  for (const OrderedLayer& layer : layers) {
    std::vector<bool>& row = fits[layer.kind];
    for (size_t i = row.size(); i < nodes.size(); ++i)
      row.push_back(backend.may_become(*nodes[i].node, *layer.kind));
  }
  std::vector<int> node_costs;
  node_costs.reserve(nodes.size());
  for (const PlacedNode& placed : nodes)
    node_costs.push_back(traits_of(placed.node->op).is_product() ? kProductWithoutPartner : 0);

  enum Move { Match, Continue, SkipLayer, SkipNode };
  const Alignment alignment(layers.size(), nodes.size(), [&](const AlignmentCell& cell) {
    std::array<AlignmentMove, 4> moves;
    const size_t node = cell.column;
    if (node < nodes.size()) moves[SkipNode] = {node_costs[node], false, true};
    if (cell.row == layers.size()) return moves;
    const OrderedLayer& layer = layers[cell.row];
    const std::vector<bool>& may_be = fits.at(layer.kind);
    moves[SkipLayer] = {cost_without_node(*layer.kind), true};
    if (node < nodes.size() && may_be[node]) {
      const bool is_sized = !layer.elements || may_have_size(nodes[node], *layer.elements);
      moves[Match] = {is_sized ? 0 : kResultOfOtherSize, true, true};
    }
    if (node > 0 && may_be[node - 1] && layer.kind->role != LayerKind::Move)
      moves[Continue] = {layer.kind->is_product() ? kLayerWithoutNode : kStepOfSameNode, true};
    return moves;
  });
  alignment.trace([&](const AlignmentCell& cell, int move) {
    if (move <= Continue) linked[cell.row].nodes = {nodes[cell.column - (move == Match ? 0 : 1)]};
  });
  add_folded_nodes(linked, graph);
  return linked;
}

}  // namespace etlens
