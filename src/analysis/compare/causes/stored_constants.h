// The constants that a program stores for each node of its record, in kernel calls and in the
// layers of delegates' payloads.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens::comparing {

struct StoredConstant {
  enum class Role { Operand, State, Filter, Bias };

  Role role = Role::Operand;
  Tensor tensor;
  bool may_be_permuted = false;  // Otherwise it is in the graph's layout.
  /// Only order links its layer with the node, and the exporter may have folded anything into it.
  /// So it counts as the node's operand only if most of its elements are that one's.
  bool is_inferred = false;
  double rounding = 0;  // The relative error of the type that it is stored in.
  double step = 0;      // Its largest quantization step.

  // Of a layer that a batch norm was folded into.
  const Node* norm = nullptr;
  std::optional<Tensor> channels;  // For each element of a filter, its output channel.
};

class StoredConstants {
 public:
  /// All arguments must outlive it.
  StoredConstants(const Build& build, const Method& method, const MethodGraph& graph);

  /// The constants that may be the node's operands. Throws if their data is not at hand.
  std::vector<StoredConstant> read_by(const Node& node, const NodeSite& site) const;

  /// A sentence for each backend whose weights cannot be read.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct StoredLayer {
    std::shared_ptr<const Payload> payload;
    const DelegateCall* call = nullptr;
    size_t index = 0;
    const Node* norm = nullptr;
  };

  void index_layers(const DelegateCall& call, int32_t instruction);
  std::optional<StoredConstant> constant_at(ValueId id) const;
  std::vector<int32_t> kernels_of(const NodeSite& site) const;
  void add_kernel_constants(const NodeSite& site, std::vector<StoredConstant>& constants) const;
  void add_layer_constants(const StoredLayer& found, const Node& node,
                           std::vector<StoredConstant>& constants) const;

  const Method& method_;
  const MethodGraph& graph_;
  NamedData named_data_;
  /// By debug handle and operator, as a blob does not tell apart the nodes that share both.
  std::multimap<std::pair<int64_t, std::string_view>, StoredLayer> layers_;
  std::vector<std::string> notes_;
};

}  // namespace etlens::comparing
