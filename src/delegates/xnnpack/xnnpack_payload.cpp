#include <numeric>

#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/rewrites.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/delegates/xnnpack/run/import.h>
#include <etlens/delegates/xnnpack/workspace.h>
#include <etlens/delegates/xnnpack/xnnpack_payload.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

PayloadValue neutral_value(const BlobValue& value) {
  const Quantization& how = value.quantization;
  const bool has_groups = value.datatype == Datatype::GroupInt4;
  return {.type_name = type_name_of(value.datatype),
          .dtype = dtype_of(value.datatype),
          .sizes = value.sizes,
          .quantized = how.scheme == Quantization::Scheme::None       ? Quantized::No
                       : how.scheme == Quantization::Scheme::PerToken ? Quantized::Dynamically
                                                                      : Quantized::Statically,
          .constant = value.constant,
          .packed_type = has_groups || value.datatype == Datatype::ChannelInt4 ? "int4" : "",
          .scales = how.stored_scales,
          .scale_dtype = has_groups ? DType::BFloat16 : DType::Float32};
}

DType precision_of(Datatype datatype) {
  using enum Datatype;
  // The scales of groups are stored in bfloat16.
  if (datatype == BFloat16 || datatype == GroupInt4) return DType::BFloat16;
  return datatype == Float16 ? DType::Float16 : DType::Float32;
}

// In the blob's layout.
Tensor output_channels_of(const Tensor& filter, const Layer& layer) {
  const bool are_last = layer.kind == Kind::DepthwiseConvolution ||
                        (layer.kind == Kind::FullyConnected && has_transposed_weights(layer));
  const size_t dim = existing_dim(are_last ? -1 : 0, filter.rank());
  Dims sizes = Dims::filled(filter.rank(), 1);
  sizes[dim] = filter.sizes[dim];
  const Tensor channels = Tensor::zeros(DType::Int32, sizes);
  auto* first = reinterpret_cast<int32_t*>(channels.data);
  std::iota(first, first + channels.numel(), 0);
  return broadcast_to(channels, filter.sizes);
}

// The layer, after the one that quantizes its input at run time: no call can take such a value.
std::vector<Layer> layers_to_keep(const Blob& blob, size_t index) {
  std::vector<Layer> kept;
  for (const Layer& earlier : std::span(blob.layers).first(index)) {
    const bool is_dynamic = blob.values[earlier.output].datatype == Datatype::DynamicInt8;
    if (is_dynamic && earlier.output == blob.layers[index].inputs.front()) kept.push_back(earlier);
  }
  kept.push_back(blob.layers[index]);
  return kept;
}

class XnnpackPayload final : public Payload {
 public:
  XnnpackPayload(const DelegateFormat& xnnpack, const Bytes& bytes)
      : Payload(xnnpack), blob_(read_xnnpack(bytes)) {
    inputs = blob_.inputs;
    outputs = blob_.outputs;
    sections = {{"graphs", blob_.graph_bytes}};
    for (const BlobValue& value : blob_.values) {
      values.push_back(neutral_value(value));
      sections[0].scale_bytes += value.quantization.scales.size() * sizeof(float);
    }
    for (const Layer& layer : blob_.layers) add_layer(layer);
    const std::vector<std::optional<size_t>> merged = merged_layers(blob_);
    for (size_t i = 0; i < layers.size(); ++i) layers[i].merged_into = merged[i];
  }

  Model to_graph(const NamedData& named_data, std::span<const TensorType> input_types,
                 bool keeps_layers) const override {
    return import_blob(blob_, named_data, input_types, keeps_layers);
  }

  LayerConstant constant_of(size_t index, size_t position,
                            const NamedData& named_data) const override {
    const Layer& layer = blob_.layers[index];
    const BlobValue& value = blob_.values[*layer.inputs[position]];
    LayerConstant constant{.real = real_constant(value, named_data),
                           .precision = precision_of(value.datatype)};
    if (value.quantization.scheme != Quantization::Scheme::None) {
      for (const double scale : scales_of(value, named_data)) {
        constant.step = std::max(constant.step, scale);
      }
    }
    if (position == 2 && scales_its_bias(blob_, layer)) {
      constant.real = scaled_bias(blob_, layer, named_data);
    }
    if (position == 1 && facts_of(layer.kind).has_filter()) {
      constant.channels = torch_filter(output_channels_of(constant.real, layer), blob_, layer);
      constant.real = torch_filter(constant.real, blob_, layer);
    }
    return constant;
  }

  // The new blob has values of its own, at the sizes of this call.
  std::optional<ExtractedLayer> extract_layers(
      std::span<const size_t> chosen,
      const std::function<Tensor(size_t)>& tensor_of) const override {
    const size_t index = chosen.back();  // Each of its layers has a node, so there is no other.
    Blob part{.layers = layers_to_keep(blob_, index)};
    std::vector<Tensor> arguments;
    std::map<size_t, size_t> renamed;
    const auto rename = [&](size_t value, bool is_read) {
      const auto [entry, is_new] = renamed.try_emplace(value, part.values.size());
      if (!is_new) return entry->second;
      BlobValue& copy = part.values.emplace_back(blob_.values[value]);
      if (copy.constant) return entry->second;
      const Tensor tensor = tensor_of(value);
      copy.sizes = tensor.sizes;
      if (is_read) part.inputs.emplace_back(entry->second);
      if (is_read) arguments.push_back(tensor);
      return entry->second;
    };
    for (Layer& layer : part.layers) {
      for (std::optional<size_t>& input : layer.inputs) {
        if (input) input = rename(*input, true);
      }
      layer.output = rename(layer.output, false);
    }
    part.outputs = {part.layers.back().output};
    arguments.push_back(tensor_of(blob_.layers[index].output));
    return ExtractedLayer{write_xnnpack(part), std::move(arguments)};
  }

  std::vector<WorkspaceBuffer> workspace_buffers() const override {
    return workspace_buffers_of(blob_);
  }

 private:
  void add_layer(const Layer& layer) {
    const LayerKind& kind = facts_of(layer.kind);
    layers.push_back({&kind, layer.inputs, layer.output, layer.debug_handle, layer.clamp});
    if (kind.role != LayerKind::Convolution || !layer.inputs[1]) return;
    PayloadValue& filter = values[*layer.inputs[1]];
    if (filter.sizes.size() != 4) return;
    filter.original_order = layer.kind == Kind::Convolution ? Dims{0, 3, 1, 2} : Dims{3, 0, 1, 2};
    layers.back().is_pointwise =
        layer.kind != Kind::DepthwiseConvolution && filter.sizes[1] == 1 && filter.sizes[2] == 1;
  }

  Blob blob_;
};

}  // namespace

std::unique_ptr<const Payload> read_payload(const DelegateFormat& xnnpack, const Bytes& blob) {
  return std::make_unique<XnnpackPayload>(xnnpack, blob);
}

}  // namespace etlens::xnnpack
