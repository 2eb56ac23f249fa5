#include <cmath>
#include <set>

#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/analysis/join/layer_order.h>
#include <etlens/analysis/join/lowering.h>

namespace etlens {
namespace {

bool may_hold(const TensorType* type, int64_t elements) {
  if (type == nullptr) return false;
  uint64_t count = 1;
  for (const SymbolicSize& size : type->sizes) {
    if (!size.is_static()) return true;
    count *= static_cast<uint64_t>(size.value.value_or(0));
  }
  return count == static_cast<uint64_t>(elements);
}

bool may_read_size(const PlacedNode& placed, int64_t elements) {
  const std::vector<std::string_view> names = operand_names(*placed.node);
  return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
    return may_hold(placed.graph->type_of(name), elements);
  });
}

// An inserted layer serves the next one that reads it, or else the one that it reads.
void attach_inserted(const Payload& payload, std::vector<LinkedLayer>& linked) {
  const auto adopt = [&](size_t layer, const std::map<size_t, size_t>& by_value, size_t value) {
    const auto other = by_value.find(value);
    if (!linked[layer].nodes.empty() || other == by_value.end()) return;
    linked[layer].nodes = linked[other->second].nodes;
    linked[layer].is_inserted = true;
  };
  std::map<size_t, size_t> reader;
  for (size_t i = linked.size(); i-- > 0;) {
    adopt(i, reader, payload.layers[i].output);
    for (const std::optional<size_t> input : payload.layers[i].inputs) {
      if (input && !linked[i].nodes.empty()) reader[*input] = i;
    }
  }
  std::map<size_t, size_t> writer;
  for (size_t i = 0; i < linked.size(); ++i) {
    const auto& inputs = payload.layers[i].inputs;
    if (!inputs.empty() && inputs.front()) adopt(i, writer, *inputs.front());
    writer[payload.layers[i].output] = i;
  }
}

class LayersByHandle {
 public:
  explicit LayersByHandle(const Payload& payload) {
    for (const PayloadLayer& layer : payload.layers) {
      if (layer.debug_handle) layers_.emplace(*layer.debug_handle, &layer);
    }
  }

  template <class Predicate>
  auto count_if(int64_t handle, const Predicate& holds) const {
    const auto [first, end] = layers_.equal_range(handle);
    return std::count_if(first, end, [&](const auto& entry) { return holds(*entry.second); });
  }

 private:
  std::multimap<int64_t, const PayloadLayer*> layers_;
};

// A layer keeps the handle of its first operator, and gives the value of its last.
void add_folded(LinkedLayer& linked, const PayloadLayer& layer, const Payload& payload,
                const LayersByHandle& by_handle, const MethodGraph& graph) {
  const DelegateFormat& backend = payload.delegate_format;
  const auto has_own_layer = [&](const Node& node) {
    return by_handle.count_if(node.origin.debug_handle, [&](const PayloadLayer& other) {
      return backend.may_become(node, *other.kind);
    }) > 0;
  };
  const auto fold_if = [&](const auto& is_wanted) {
    const PlacedNode* next = graph.only_reader(linked.nodes.back());
    const bool folds = next != nullptr && is_wanted(*next->node);
    if (folds) linked.nodes.push_back(*next);
    return folds;
  };
  if (layer.kind->has_filter()) {
    fold_if([&](const Node& node) {
      if (!is_batch_norm(node)) return false;
      // One that no layer of this blob computes may still be another instruction's.
      const auto& mapped = graph.debug_map().instructions;
      const auto is_elsewhere = [&](const auto& entry) {
        const DebugHandles& handles = entry.second.handles;
        return std::count(handles.begin(), handles.end(), node.origin.debug_handle) > 0 &&
               std::count(handles.begin(), handles.end(), layer.debug_handle) == 0;
      };
      return !has_own_layer(node) && std::none_of(mapped.begin(), mapped.end(), is_elsewhere);
    });
  }
  if (layer.clamp && layer.kind->role != LayerKind::Clamp) {
    const bool is_bounded = std::isfinite(layer.clamp->first) || std::isfinite(layer.clamp->second);
    if (is_bounded && !fold_if([&](const Node& node) {
          return backend.may_become(node, LayerKind::Clamp) && !has_own_layer(node);
        })) {
      linked.is_exact = false;
    }
  }
  const PayloadValue& result = payload.values[layer.output];
  if (layer.kind->role == LayerKind::Conversion) {
    linked.is_exact = false;
  } else if (result.quantized != Quantized::No) {
    linked.is_exact &=
        fold_if([](const Node& node) { return OpName(node.op).base == "quantize_per_tensor"; });
  }
  // A product whose bias the graph adds apart.
  const bool has_bias = layer.kind->role == LayerKind::Linear && layer.inputs[2];
  if (has_bias && OpName(linked.nodes.front().node->op).base == "mm") linked.is_exact = false;
}

std::vector<LinkedLayer> linked_by_order(const Payload& payload, const MethodGraph& graph,
                                         int32_t instruction) {
  std::vector<OrderedLayer> ordered;
  ordered.reserve(payload.layers.size());
  for (const PayloadLayer& layer : payload.layers)
    ordered.push_back({layer.kind, element_count(payload.values[layer.output].sizes)});
  std::vector<LinkedLayer> linked =
      link_in_order(ordered, payload.delegate_format, graph, instruction);
  // What converts the sums of a product belongs to it, and not to the layer that reads them.
  for (size_t i = 1; i < linked.size(); ++i) {
    if (!linked[i].nodes.empty() || !payload.layers[i - 1].kind->is_product() ||
        payload.layers[i].kind->role != LayerKind::Conversion) {
      continue;
    }
    linked[i].nodes = linked[i - 1].nodes;
    linked[i].is_inserted = true;
  }
  attach_inserted(payload, linked);
  return linked;
}

}  // namespace

bool may_have_size(const PlacedNode& placed, int64_t elements) {
  const std::vector<std::string_view> results = value_names(placed.node->outputs);
  return !results.empty() && may_hold(placed.graph->type_of(results.front()), elements);
}

const PayloadLayer* layer_of_other_size(const Payload& payload, const MethodGraph& graph) {
  const DelegateFormat& backend = payload.delegate_format;
  for (const PayloadLayer& layer : payload.layers) {
    if (!layer.debug_handle || !layer.kind->has_filter() || !layer.inputs[1]) continue;
    const PayloadValue& filter = payload.values[*layer.inputs[1]];
    if (!filter.constant) continue;
    std::vector<PlacedNode> nodes = graph.nodes_of({*layer.debug_handle});
    std::erase_if(nodes, [&](const PlacedNode& placed) {
      return !backend.may_become(*placed.node, *layer.kind);
    });
    const int64_t elements = element_count(payload.values[layer.output].sizes);
    const int64_t weights = element_count(filter.sizes);
    const auto fits = [&](const PlacedNode& placed) {
      return may_have_size(placed, elements) || may_read_size(placed, weights);
    };
    if (!nodes.empty() && std::none_of(nodes.begin(), nodes.end(), fits)) return &layer;
  }
  return nullptr;
}

std::vector<LinkedLayer> link_layers(const Payload& payload, const MethodGraph* graph,
                                     int32_t instruction) {
  const DelegateFormat& backend = payload.delegate_format;
  if (backend.facts.lacks_debug_handles && graph != nullptr)
    return linked_by_order(payload, *graph, instruction);
  std::vector<LinkedLayer> linked;
  std::set<const Node*> taken;
  const LayersByHandle by_handle(payload);
  for (const PayloadLayer& layer : payload.layers) {
    LinkedLayer& made = linked.emplace_back(LinkedLayer{{layer.kind}});
    made.merged_into = layer.merged_into;
    made.has_clamp = layer.clamp.has_value();
    if (!layer.debug_handle || graph == nullptr) continue;
    const std::vector<PlacedNode> all = graph->nodes_of({*layer.debug_handle});
    const int64_t elements = element_count(payload.values[layer.output].sizes);
    std::vector<PlacedNode> fitting;
    std::copy_if(
        all.begin(), all.end(), std::back_inserter(fitting), [&](const PlacedNode& placed) {
          return backend.may_become(*placed.node, *layer.kind) && may_have_size(placed, elements);
        });
    // A node's only layer computes it, even if damage has changed the layer's kind.
    if (all.size() == 1 && !layer.kind->is_auxiliary() && may_have_size(all[0], elements) &&
        by_handle.count_if(*layer.debug_handle, [](const PayloadLayer&) { return true; }) == 1) {
      fitting = all;
    }
    if (fitting.empty()) {
      // A pass made it out of that operator, as it makes the reshapes around a 1-D convolution.
      const auto computes = [&](const PlacedNode& placed) {
        return !backend.kinds_for(*placed.node).empty();
      };
      const auto source = std::find_if(all.begin(), all.end(), computes);
      if (!all.empty()) made.nodes = {source != all.end() ? *source : all.front()};
      continue;
    }
    const auto free = std::find_if(fitting.begin(), fitting.end(), [&](const PlacedNode& placed) {
      return !taken.contains(placed.node);
    });
    const auto twins = by_handle.count_if(*layer.debug_handle, [&](const PayloadLayer& other) {
      return other.kind == layer.kind &&
             element_count(payload.values[other.output].sizes) == elements;
    });
    made.nodes = {free != fitting.end() ? *free : fitting.front()};
    made.is_exact = fitting.size() == 1 && twins == 1;
    taken.insert(made.nodes.front().node);
    add_folded(made, layer, payload, by_handle, *graph);
    // The quantizer put it there, and so it has no line of its own.
    if (layer.kind->role == LayerKind::Conversion &&
        made.nodes[0].node->origin.source().file.empty())
      made.nodes.clear();
  }
  if (graph != nullptr) attach_inserted(payload, linked);
  return linked;
}

std::vector<LinkedLayer> guess_layers(const DelegateFormat& backend, const DebugHandles& handles,
                                      const MethodGraph& graph) {
  std::vector<LinkedLayer> guessed;
  std::set<int64_t> seen;
  std::set<const Node*> folded;
  for (const int64_t handle : handles) {
    if (!seen.insert(handle).second) continue;
    for (const PlacedNode& placed : graph.nodes_of({handle})) {
      LinkedLayer layer{backend.kinds_for(*placed.node), {placed}};
      if (layer.kinds.empty() || folded.contains(placed.node)) continue;
      const bool has_filter = layer.kinds.front()->has_filter() && !is_batch_norm(*placed.node);
      const auto fold_if = [&](const auto& is_wanted) {
        const PlacedNode* next = has_filter ? graph.only_reader(layer.nodes.back()) : nullptr;
        if (next == nullptr || !is_wanted(*next->node)) return;
        if (std::count(handles.begin(), handles.end(), next->node->origin.debug_handle) == 0)
          return;
        layer.nodes.push_back(*next);
        folded.insert(next->node);
      };
      fold_if(is_batch_norm);
      fold_if([&](const Node& node) { return backend.may_become(node, LayerKind::Clamp); });
      guessed.push_back(std::move(layer));
    }
  }
  return guessed;
}

}  // namespace etlens
