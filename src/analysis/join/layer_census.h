// The layers of one delegate call, as a trace, a payload or a record shows them, to tell whether
// those files are of one export. Only layers that a backend neither adds nor drops are counted.
#pragma once

#include <etlens/analysis/join/method_graph.h>
#include <etlens/delegates/delegate_format.h>

namespace etlens {

/// What is absent is not known, and agrees with anything.
struct CountedLayer {
  std::optional<std::string_view> kind;  // "convolution", "matrix product", "Softmax".
  bool is_product = false;               // One of the first two.
  std::optional<int64_t> handle;
  std::vector<Quantized> inputs;  // Those that it may take.
  bool is_pointwise = false;      // A 1x1 convolution, or an event that one may give.
  bool is_certain = true;         // Otherwise the call may lack it.

  friend bool operator==(const CountedLayer&, const CountedLayer&) = default;
};

/// "a convolution with float input".
std::string describe(const CountedLayer& layer);

struct LayerCensus {
  std::vector<CountedLayer> layers;
  bool is_complete = true;  // The call has no others.

  /// Those that the call has for certain, and for which `other` has too few partners.
  std::vector<CountedLayer> lacking_in(const LayerCensus& other) const;
};

LayerCensus census_of(const Payload& payload);

/// From the events inside a call.
LayerCensus census_of(const DelegateFormat& backend, std::span<const std::string_view> events,
                      bool are_complete);

class RecordCensus {
 public:
  /// `graph` must outlive it.
  explicit RecordCensus(const MethodGraph& graph);

  LayerCensus of_call(const DelegateFormat& backend, int32_t instruction) const;

 private:
  const MethodGraph& graph_;
  std::vector<PlacedNode> nodes_;
  std::vector<Quantized> quantized_inputs_;       // Those that the graph has anywhere.
  std::map<int64_t, size_t> instruction_counts_;  // By handle.
  bool has_control_flow_ = false;
};

}  // namespace etlens
