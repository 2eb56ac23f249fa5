#include <array>
#include <functional>
#include <map>

#include <etlens/analysis/join/alignment.h>
#include <etlens/analysis/join/node_matching.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

// Hashes of a node's summary.
struct NodeKey {
  size_t op = 0;  // Partners must share it. Each of the others makes a pair more likely.
  size_t form = 0;
  size_t role = 0;  // Its module's path, without numbers.
  size_t module = 0;
  size_t source = 0;
  size_t producers = 0;  // The operators that it reads.
  bool starts_layer = true;
};

void pair_nodes(size_t i, size_t j, NodeMatching& matching) {
  matching.new_of_old[i] = j;
  matching.old_of_new[j] = i;
}

// Renumbering changes paths, so a path counts for less than a shape.
int likeness(const NodeKey& a, const NodeKey& b) {
  return 2 + 6 * (a.form == b.form) + 3 * (a.role == b.role) + 2 * (a.source == b.source) +
         (a.module == b.module) + (a.producers == b.producers);
}

// Gotoh's alignment, which prefers few gaps, and here gaps of whole layers. It goes from the last
// nodes to the first.
void match_in_order(const std::vector<NodeKey>& before, const std::vector<NodeKey>& after,
                    NodeMatching& matching) {
  constexpr int kGapCost = 6;
  constexpr int kSplitLayerCost = 2;  // For each end of a gap that lies inside a layer.
  // How far nodes may shift, beyond the difference in length: in a first pass, and at most.
  constexpr size_t kFirstMargin = 16;
  constexpr size_t kWidestMargin = 1000;
  enum State : size_t { Pairing, Removing, Inserting, Count };
  const auto cut_cost = [](const std::vector<NodeKey>& nodes, size_t at) {
    return at == nodes.size() || nodes[at].starts_layer ? 0 : kSplitLayerCost;
  };
  const auto moves_from = [&](const AlignmentCell& cell) {
    const size_t i = before.size() - cell.row;
    const size_t j = after.size() - cell.column;
    std::array<AlignmentMove, 3> moves;
    if (cell.state == Pairing) {
      const bool may_pair = i > 0 && j > 0 && before[i - 1].op == after[j - 1].op;
      moves[0] = {may_pair ? -likeness(before[i - 1], after[j - 1]) : AlignmentMove::kImpossible,
                  true, true};
      moves[1] = {cut_cost(before, i), true, false, Removing};
      moves[2] = {cut_cost(after, j), false, true, Inserting};
    } else {
      moves[0] = {0, cell.state == Removing, cell.state == Inserting, cell.state};
      moves[1] = {kGapCost + (cell.state == Removing ? cut_cost(before, i) : cut_cost(after, j))};
    }
    return moves;
  };
  // Each step off the diagonal forgoes a pair, so the first pass bounds how far a better path
  // strays.
  using NodeAlignment = Alignment<decltype(moves_from), Count>;
  const int cost = NodeAlignment(before.size(), after.size(), moves_from, kFirstMargin).cost();
  const int64_t margin =
      std::min(std::ssize(before), std::ssize(after)) + cost / likeness({}, {}) + 1;
  NodeAlignment(before.size(), after.size(), moves_from, std::min<size_t>(margin, kWidestMargin))
      .trace([&](const AlignmentCell& cell, int move) {
        if (cell.state != Pairing || move != 0) return;
        pair_nodes(before.size() - cell.row - 1, after.size() - cell.column - 1, matching);
      });
}

std::vector<NodeKey> node_keys_of(std::span<const NodeSummary> nodes) {
  const std::hash<std::string> hash;
  std::vector<NodeKey> keys;
  keys.reserve(nodes.size());
  const NodeSummary* previous = nullptr;
  for (const NodeSummary& node : nodes) {
    // Without modules, work on weights alone belongs to the operator that follows.
    const bool starts_layer =
        previous == nullptr || !previous->is_operator ||
        (node.module.empty() && previous->module.empty() ? !previous->inputs.empty()
                                                         : node.module != previous->module);
    keys.push_back(
        {.op = hash(node.op),
         .form = hash(node.form),
         .role = hash(without_numbers(node.module)),
         .module = hash(node.module),
         .source = hash(node.source),
         .producers = hash(join(node.inputs, " ", [&](size_t i) { return nodes[i].op; })),
         .starts_layer = starts_layer});
    previous = &node;
  }
  return keys;
}

// Independent nodes may run in any order. So of those left over, two are partners if they are alike
// and read the same values. Nodes that read only weights follow their readers.
void match_moved_nodes(std::span<const NodeSummary> before, std::span<const NodeSummary> after,
                       const std::vector<NodeKey>& old_keys, const std::vector<NodeKey>& new_keys,
                       NodeMatching& matching) {
  const auto pair_if_alike = [&](size_t i, size_t j) {
    if (matching.new_of_old[i] || matching.old_of_new[j] || old_keys[i].op != new_keys[j].op ||
        old_keys[i].form != new_keys[j].form || old_keys[i].role != new_keys[j].role) {
      return;
    }
    pair_nodes(i, j, matching);
  };
  std::multimap<size_t, size_t> leftover_by_op;
  for (size_t i = 0; i < before.size(); ++i) {
    if (!matching.new_of_old[i]) leftover_by_op.emplace(old_keys[i].op, i);
  }
  const auto is_same_value = [&](size_t i, size_t j) {
    return matching.new_of_old[i] == j || (before[i].inputs.empty() && after[j].inputs.empty() &&
                                           !matching.new_of_old[i] && !matching.old_of_new[j]);
  };
  for (size_t j = 0; j < after.size(); ++j) {
    const std::vector<size_t>& inputs = after[j].inputs;
    const auto [first, last] = leftover_by_op.equal_range(new_keys[j].op);
    for (auto old = first; old != last && !inputs.empty() && !matching.old_of_new[j]; ++old) {
      if (std::ranges::equal(before[old->second].inputs, inputs, is_same_value))
        pair_if_alike(old->second, j);
    }
    if (!matching.old_of_new[j]) continue;
    const std::vector<size_t>& old_inputs = before[*matching.old_of_new[j]].inputs;
    for (size_t k = 0; k < std::min(inputs.size(), old_inputs.size()); ++k) {
      pair_if_alike(old_inputs[k], inputs[k]);
    }
  }
}

// Nodes that were both moved and lowered otherwise are still known by their module and their line.
void match_by_origin(std::span<const NodeSummary> before, std::span<const NodeSummary> after,
                     NodeMatching& matching) {
  const auto origin = [](const NodeSummary& node) {
    return std::tuple(node.op, node.module, node.source);
  };
  std::multimap<decltype(origin({})), size_t> leftovers;
  for (size_t i = 0; i < before.size(); ++i) {
    if (!matching.new_of_old[i] && !before[i].source.empty())
      leftovers.emplace(origin(before[i]), i);
  }
  for (size_t j = 0; j < after.size(); ++j) {
    if (matching.old_of_new[j]) continue;
    const auto [first, end] = leftovers.equal_range(origin(after[j]));
    if (first != end) pair_nodes(leftovers.extract(first).mapped(), j, matching);
  }
}

}  // namespace

std::string without_numbers(std::string path) {
  std::erase_if(path, [](char letter) { return letter >= '0' && letter <= '9'; });
  return path;
}

NodeMatching match_nodes(std::span<const NodeSummary> before, std::span<const NodeSummary> after) {
  const std::vector<NodeKey> old_keys = node_keys_of(before);
  const std::vector<NodeKey> new_keys = node_keys_of(after);
  NodeMatching matching;
  matching.new_of_old.resize(before.size());
  matching.old_of_new.resize(after.size());
  match_in_order(old_keys, new_keys, matching);
  match_moved_nodes(before, after, old_keys, new_keys, matching);
  match_by_origin(before, after, matching);
  return matching;
}

}  // namespace etlens
