// The inside of one delegate call: its payload, run here on the inputs that the call logged.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/replay/call_log.h>
#include <etlens/analysis/compare/replay/layer_matching.h>
#include <etlens/analysis/compare/values/tolerance.h>
#include <etlens/analysis/compare/values/tracked_value.h>
#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/delegates/compiled_payload.h>

namespace etlens::comparing {

struct LayerResult {
  size_t layer = 0;
  Tensor tensor;  // In the layout of the graph's value.
  Dims order;     // The permutation of the blob's value that gives that layout.
  /// No order gives the graph's sizes, so its elements may lie otherwise than they were taken to.
  bool is_uncertain = false;
  std::vector<size_t> steps;  // The layers that together compute the node. The last is `layer`.
};

/// What it takes to run the payloads of one method.
struct PayloadContext {
  const Method& method;
  const MethodGraph& graph;
  NamedData named_data;
  const TensorsByName& weights;  // The record's.
  ToleranceChecker& checker;
  mutable std::optional<CallGraphs>
      call_graphs;  // Once a payload without debug handles needs them.
};

class OpenedCall {
 public:
  /// Null for a call that etlens cannot run, or whose values were not logged. Throws if the payload
  /// cannot be read, or fails.
  static std::shared_ptr<OpenedCall> of(const LogEntry& entry, const PayloadContext& context);

  OpenedCall(const LogEntry& entry, const PayloadContext& context);

  std::string_view backend() const { return payload_->delegate_format.facts.backend; }

  /// What the payload gives here, for the call's last arguments.
  const std::vector<Value>& outputs() const { return outputs_; }

  /// Whether its outputs are the logged ones, so that its inner values can stand for the run's.
  bool reproduces_run() const { return reproduces_run_; }

  /// The largest error of its outputs against the logged ones, relative to their size.
  double discrepancy() const { return discrepancy_; }

  /// The result of the layer that ends in `node`, if there is one, in the layout that comes nearest
  /// to `like`. Each can be taken once.
  std::optional<LayerResult> take_result(const Node& node, const Tensor& like);

  /// The node that a layer computes, and then those that were folded into it.
  std::span<const PlacedNode> nodes_of(size_t layer) const { return linked_[layer].nodes; }

 private:
  void compare_outputs(const LogEntry& entry, const PayloadContext& context);
  void link_by_values(const LogEntry& entry, const PayloadContext& context,
                      std::span<const Tensor> results);

  std::unique_ptr<const Payload> payload_;
  std::vector<LinkedLayer> linked_;
  std::vector<Value> inputs_;
  std::optional<CompiledPayload> compiled_;
  std::vector<Value> outputs_;
  bool reproduces_run_ = true;
  double discrepancy_ = 0;
  std::unordered_map<const Node*, size_t> layer_ending_in_;
  std::map<size_t, MatchedLayer> matched_;  // The layers that were linked by their values.
  std::map<size_t, Tensor> waiting_;  // Results that were computed before they were asked for.
};

/// The named data of the program and of its .ptd files. Throws if a key is in two of them.
NamedData all_named_data(const Build& build);

/// Of a call's arguments, those that the payload reads, as it takes them.
std::vector<Value> payload_inputs_of(const Payload& payload, const Method& method,
                                     const DelegateCall& call, std::span<const Value> arguments);

}  // namespace etlens::comparing
