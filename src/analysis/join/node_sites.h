// Which instruction shows each node's result.
#pragma once

#include <unordered_set>

#include <etlens/analysis/join/method_graph.h>

namespace etlens {

struct NodeSite {
  enum class Kind {
    Kernel,     ///< A call of the node's own operator.
    LastPart,   ///< The last of the kernels that stand for the node since the record was taken.
    Unrelated,  ///< A kernel that a later pass put in its place, and that may compute anything.
    Delegate,
  };

  Kind kind = Kind::Kernel;
  int32_t instruction = 0;

  /// Partitioning reorders and splits the nodes of one debug handle. `instruction` is then only a
  /// guess among these, and only values can tell which is right.
  std::vector<int32_t> candidates;
  bool has_own_kernel = false;  // It is one of the candidates, and not inside a delegate call.

  std::vector<int32_t> instructions() const {
    return candidates.empty() ? std::vector{instruction} : candidates;
  }
};

/// The nodes of one delegate call.
struct DelegateUnit {
  std::string backend;
  std::vector<PlacedNode> nodes;                          // In the graph's order.
  std::unordered_set<std::string_view> results;           // All that they compute.
  std::unordered_set<std::string_view> outputs;           // Those that are needed elsewhere.
  std::unordered_set<std::string_view> possible_outputs;  // Those that may be.
  size_t logged_outputs = 0;  // How many of the call's arguments are outputs.

  bool may_use_half_precision = false;  // Whatever the graph says.
};

class NodeSites {
 public:
  /// `graph` must outlive it. `notes` are as for `MethodGraph::join`.
  NodeSites(const MethodGraph& graph, const Outline& outline,
            std::vector<std::string>* notes = nullptr);

  /// Null for a node that has no instruction, such as a view.
  const NodeSite* site_of(const Node* node) const;

  /// Of the nodes that have the instruction as their site or a candidate. Null if there is none.
  const Node* first_node_of(int32_t instruction) const;
  const Node* last_node_of(int32_t instruction) const;

  /// Null if the instruction is no delegate call.
  const DelegateUnit* unit_at(int32_t instruction) const;

  const std::map<int32_t, DelegateUnit>& units() const { return units_; }

 private:
  void place_kernel(int32_t index, const OutlinedInstruction& kernel,
                    const JoinedInstruction& joined);
  void place_delegates(const MethodGraph& graph, const JoinedInstructions& joined);
  void find_candidates(const std::vector<PlacedNode>& nodes, const std::vector<int32_t>& calls);
  void gather_units(const Graph& graph);
  void find_outputs(const Graph& graph);

  std::unordered_map<const Node*, NodeSite> sites_;
  std::unordered_map<int32_t, const Node*> first_nodes_;
  std::unordered_map<int32_t, const Node*> last_nodes_;
  std::map<int32_t, DelegateUnit> units_;
};

}  // namespace etlens
