#include <cmath>

#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/import.h>
#include <etlens/delegates/xnnpack/run/layers.h>

namespace etlens::xnnpack {
namespace {

Held clamped(const LayerSite& at, Held result) {
  if (!at.layer.clamp || (std::isinf(at.layer.clamp->first) && std::isinf(at.layer.clamp->second)))
    return result;
  const auto bound = [](double limit) { return std::isinf(limit) ? Argument() : Argument{limit}; };
  result.tensor = at.graph.call(
      "clamp", {result.tensor, bound(at.layer.clamp->first), bound(at.layer.clamp->second)});
  return result;
}

void import_layer(const LayerSite& at) {
  const bool is_unchanged =
      at.spec(0).datatype == at.output().datatype && !at.layer.clamp &&
      at.spec(0).quantization.scale == at.output().quantization.scale &&
      at.spec(0).quantization.zero_point == at.output().quantization.zero_point;
  if (only_moves_elements(at.layer.kind) && is_unchanged) {
    return at.graph.set_stored(at.layer.output, moved_elements(at, at.graph.stored(at.input(0))));
  }
  if (import_quantized_product(at) || import_integer_layer(at)) return;
  at.graph.set_real(at.layer.output, clamped(at, float_result(at)));
}

// Ends the layer in an instruction that gives the blob's own value, even if that is only a copy.
void spell_out(size_t value, GraphBuilder& graph) {
  const Held held = graph.stored(value);
  const Dims plain = identity_order(held.order.size());
  graph.set_stored(value,
                   {graph.call("permute_copy", {held.tensor, integer_list(held.order)}), plain});
}

}  // namespace

Model import_blob(const Blob& blob, const NamedData& named_data,
                  std::span<const TensorType> input_types, bool keeps_layers) {
  GraphBuilder graph(blob, named_data);
  auto type = input_types.begin();
  for (const std::optional<size_t> input : blob.inputs) {
    if (input) graph.add_input(*input, *type++);
  }
  for (size_t index = 0; index < blob.layers.size(); ++index) {
    const Layer& layer = blob.layers[index];
    at_place(format("XNNPACK's node {} ({})", index, facts_of(layer.kind).name), [&] {
      graph.begin_layer(index);
      import_layer({blob, layer, named_data, graph});
      if (keeps_layers) spell_out(layer.output, graph);
    });
  }
  for (const size_t output : blob.outputs) graph.add_output(output);
  return std::move(graph).finish();
}

}  // namespace etlens::xnnpack
