#include <cmath>

#include <etlens/core/hash.h>
#include <etlens/delegates/xnnpack/compile/filters.h>
#include <etlens/ops/views.h>
#include <etlens/passes/layer_weights.h>

namespace etlens::xnnpack {
namespace {

// A line's filter gains a height of 1.
Tensor arranged_filter(Tensor filter, const Layer& layer) {
  if (filter.rank() == 3) filter = unsqueezed(filter, 2);
  if (layer.kind != Kind::TransposedConvolution) {
    return permuted(filter, filter_order(layer.kind, filter.rank()));
  }
  const Dims sizes = filter.sizes;
  const int64_t groups = layer.numbers[kGroups];
  const Tensor grouped = filter.reshaped({groups, sizes[0] / groups, sizes[1], sizes[2], sizes[3]});
  return permuted(grouped, {0, 2, 3, 4, 1})
      .reshaped({groups * sizes[1], sizes[2], sizes[3], sizes[0] / groups});
}

// Two to a byte, the first in the low half, each with 8 added.
Tensor packed_nibbles(const Tensor& integers) {
  Tensor packed = Tensor::zeros(DType::UInt8, {integers.numel() / 2});
  const auto* levels = reinterpret_cast<const int8_t*>(integers.data);
  for (int64_t i = 0; i < packed.numel(); ++i) {
    packed.data[i] = static_cast<std::byte>((levels[2 * i] + 8) + 16 * (levels[2 * i + 1] + 8));
  }
  return packed;
}

Bytes bytes_in(const Tensor& tensor) { return {tensor.data, tensor.nbytes(), tensor.owner}; }

class FilterStore {
 public:
  FilterStore(const ir::Function& function, const SelectedNode& node, NamedData& named_data)
      : function_(function), node_(node), named_data_(named_data) {}

  StoredFilter of_floats(const Tensor& weight, const Tensor* bias) {
    const Tensor filter = storable(arranged_filter(weight, node_.layer));
    StoredFilter stored{float_value(filter, packing_of(filter))};
    if (bias != nullptr) stored.bias = float_value(storable(*bias));
    return stored;
  }

  StoredFilter of_integers(const QuantizedWeight& weight, const Tensor* bias) {
    Tensor integers = dense(function_, arranged_filter(weight.integers, node_.layer));
    BlobValue filter{Datatype::ChannelInt8, integers.sizes, by_channel(weight.scales)};
    if (node_.layer.kind == Kind::DepthwiseConvolution) filter.quantization.channel_dim = 3;
    const std::string packing =
        packing_of(integers) +
        content_hash(bytes_in(ir::vector_of(weight.scales, DType::Float32)).text());
    // With an odd width, XNNPACK's 4-bit kernels give garbage.
    if (weight.fits_4_bits && node_.precision != Precision::Static && integers.rank() == 2 &&
        integers.sizes[1] % 2 == 0) {
      filter.datatype = Datatype::ChannelInt4;
      integers = packed_nibbles(integers);
    }
    if (weight.group_count > 1) {
      filter.datatype = Datatype::GroupInt4;
      filter.quantization = {
          .scheme = Quantization::Scheme::PerGroup,
          .group_size = static_cast<int32_t>(filter.sizes[1] / weight.group_count),
          .stored_scales = named(ir::vector_of(weight.scales, DType::BFloat16)),
          .scale_count = static_cast<uint32_t>(weight.scales.size())};
    }
    filter.constant = named(integers, packing);
    if (bias == nullptr) return {std::move(filter)};
    return {std::move(filter),
            node_.precision == Precision::Static
                ? integer_bias(*bias, weight.scales)
                : float_value(ir::vector_of(bias->to_doubles(), DType::Float32))};
  }

 private:
  static Quantization by_channel(const std::vector<double>& scales) {
    return {.scheme = Quantization::Scheme::PerChannel, .scales = {scales.begin(), scales.end()}};
  }

  // A convolution in float16 takes float32 weights, and narrows them as it packs them. Older
  // releases take no others, and no release does for a transposed convolution.
  Tensor storable(const Tensor& weight) const {
    if (function_.is_float32(node_.result) || weight.dtype != DType::Float16 ||
        node_.layer.kind == Kind::FullyConnected) {
      return dense(function_, weight);
    }
    return ir::vector_of(weight.to_doubles(), DType::Float32).reshaped(weight.sizes);
  }

  // All that XNNPACK packs along with a filter's bytes. The weights cache shares packed filters
  // between all the programs of an app by their keys alone, so a key must tell these apart too.
  std::string packing_of(const Tensor& filter) const {
    std::string text =
        format("{} {} {} {}", facts_of(node_.layer.kind).name, type_string(filter),
               join(node_.layer.numbers, " ", [](auto n) { return std::to_string(n); }),
               static_cast<int>(node_.precision));
    for (const ir::Id id : {node_.inputs[0], node_.result}) {
      const PerTensor how = per_tensor_of(function_.type(id)).value_or(PerTensor());
      text += format(" {} {} {}", name_of(function_.type(id).dtype), how.scale, how.zero_point);
    }
    return text;
  }

  PayloadConstant named(const Tensor& tensor, const std::string& packing = {}) {
    const Bytes bytes = bytes_in(tensor);
    std::string key = content_hash(bytes.text());
    if (!packing.empty()) key = content_hash(key + packing);
    named_data_.entries.try_emplace(key, NamedData::Entry{bytes});
    return {.key = std::move(key), .named_size = bytes.size()};
  }

  BlobValue float_value(const Tensor& tensor, const std::string& packing = {}) {
    return {tensor.dtype == DType::Float16 ? Datatype::Float16 : Datatype::Float32,
            tensor.sizes,
            {},
            named(tensor, packing)};
  }

  BlobValue integer_bias(const Tensor& bias, std::vector<double> steps) {
    const float input_scale = per_tensor_of(function_.type(node_.inputs[0]))->scale;
    std::vector<double> levels = bias.to_doubles();
    for (size_t c = 0; c < levels.size(); ++c) {
      steps[c] = input_scale * static_cast<float>(steps[c]);
      levels[c] = std::nearbyint(levels[c] / steps[c]);
    }
    return {Datatype::ChannelInt32, bias.sizes, by_channel(steps),
            named(ir::vector_of(levels, DType::Int32))};
  }

  const ir::Function& function_;
  const SelectedNode& node_;
  NamedData& named_data_;
};

}  // namespace

Dims filter_order(Kind kind, size_t rank) {
  Dims order = identity_order(rank);
  const bool has_outputs_last =
      kind == Kind::DepthwiseConvolution || kind == Kind::TransposedConvolution;
  std::rotate(order.begin() + (has_outputs_last ? 0 : 1),
              order.begin() + (has_outputs_last ? 1 : 2), order.end());
  return order;
}

Tensor dense(const ir::Function& function, const Tensor& tensor) {
  return tensor.is_contiguous() ? tensor : function.evaluate("aten::alias_copy.out", {tensor});
}

StoredFilter store_filter(const ir::Function& function, const SelectedNode& node,
                          const Tensor* bias, NamedData& named_data) {
  FilterStore store(function, node, named_data);
  const auto* floats = std::get_if<Tensor>(&node.filter.value());
  return floats != nullptr ? store.of_floats(*floats, bias)
                           : store.of_integers(std::get<QuantizedWeight>(*node.filter), bias);
}

}  // namespace etlens::xnnpack
