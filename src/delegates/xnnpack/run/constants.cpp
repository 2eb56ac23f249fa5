#include <algorithm>

#include <etlens/core/element_reader.h>
#include <etlens/core/error.h>
#include <etlens/delegates/xnnpack/run/constants.h>
#include <etlens/ops/evaluate.h>
#include <etlens/ops/views.h>

namespace etlens::xnnpack {
namespace {

Tensor dense_view(DType dtype, const Dims& sizes, const Bytes& bytes) {
  return Tensor::view(dtype, sizes, contiguous_strides(sizes), bytes);
}

Tensor unpacked_nibbles(const Dims& sizes, const Tensor& packed) {
  Tensor levels = Tensor::zeros(DType::Int8, sizes);
  auto* next = reinterpret_cast<int8_t*>(levels.data);
  for (int64_t row = 0; row < sizes[0]; ++row) {
    for (int64_t column = 0; column < sizes[1]; ++column) {
      const auto pair = static_cast<uint8_t>(packed.data[row * packed.sizes[1] + column / 2]);
      *next++ = static_cast<int8_t>((column % 2 == 0 ? pair & 0xFU : pair >> 4U) - 8);
    }
  }
  return levels;
}

// Element i has the scale `scales[i / run % scales.size()]`.
struct Scaling {
  std::vector<double> scales = {1};
  int64_t run = 1;
};

Scaling scaling_of(const BlobValue& value, const NamedData& named_data) {
  const Quantization& how = value.quantization;
  if (how.scheme != Quantization::Scheme::PerChannel &&
      how.scheme != Quantization::Scheme::PerGroup)
    return {{how.scale}};
  int64_t count = 0;
  Scaling scaling;
  if (how.scheme == Quantization::Scheme::PerGroup) {
    require(value.sizes.size() == 2 && how.group_size > 0 && value.sizes[1] % how.group_size == 0,
            "a weight of the shape {} has groups of {}", to_string(value.sizes), how.group_size);
    scaling.run = how.group_size;
    count = element_count(value.sizes) / how.group_size;
  } else {
    const size_t dim = existing_dim(how.channel_dim, value.sizes.size());
    scaling.run = contiguous_strides(value.sizes)[dim];
    count = value.sizes[dim];
  }
  scaling.scales.assign(how.scales.begin(), how.scales.end());
  if (how.stored_scales) {
    const DType dtype =
        how.scheme == Quantization::Scheme::PerGroup ? DType::BFloat16 : DType::Float32;
    scaling.scales =
        dense_view(dtype, {count}, how.stored_scales->contents(named_data)).to_doubles();
  }
  require(std::ssize(scaling.scales) == count, "a weight has {} scales instead of {}",
          scaling.scales.size(), count);
  return scaling;
}

}  // namespace

bool has_four_bits(const BlobValue& value) {
  return value.datatype == Datatype::ChannelInt4 || value.datatype == Datatype::GroupInt4;
}

Tensor nibbles_of(const BlobValue& value, const NamedData& named_data) {
  require(value.sizes.size() == 2, "a 4-bit weight is no matrix");
  return dense_view(DType::UInt8, {value.sizes[0], (value.sizes[1] + 1) / 2},
                    value.constant.value().contents(named_data));
}

Tensor group_scales_of(const BlobValue& value, const NamedData& named_data) {
  const Quantization& how = value.quantization;
  return dense_view(DType::BFloat16, {value.sizes[0], value.sizes[1] / how.group_size},
                    how.stored_scales.value().contents(named_data));
}

Tensor stored_constant(const BlobValue& value, const NamedData& named_data) {
  require(value.constant.has_value(), "a weight is not a constant");
  if (has_four_bits(value)) return unpacked_nibbles(value.sizes, nibbles_of(value, named_data));
  return aligned(
      dense_view(dtype_of(value.datatype), value.sizes, value.constant->contents(named_data)));
}

Tensor real_constant(const BlobValue& value, const NamedData& named_data) {
  Tensor stored = stored_constant(value, named_data);
  if (stored.dtype == DType::Float32) return stored;

  Tensor real = Tensor::zeros(DType::Float32, value.sizes);
  if (real.numel() == 0) return real;
  const Scaling scaling = scaling_of(value, named_data);
  auto* next = reinterpret_cast<float*>(real.data);
  size_t scale = 0;
  int64_t left = scaling.run;
  ElementReader reader(stored);
  for (auto block = reader.next(); !block.empty(); block = reader.next()) {
    for (const double level : block) {
      *next++ = static_cast<float>((level - value.quantization.zero_point) * scaling.scales[scale]);
      if (--left > 0) continue;
      left = scaling.run;
      if (++scale == scaling.scales.size()) scale = 0;
    }
  }
  return real;
}

int64_t group_count(const Blob& blob, const Layer& layer) {
  require(layer.inputs[0] && layer.inputs[1], "it lacks its input or its filter");
  const Dims& image = blob.values[*layer.inputs[0]].sizes;
  const Dims& filter = blob.values[*layer.inputs[1]].sizes;
  require(image.size() == 4 && filter.size() == 4 && filter[3] > 0 && image[3] > 0,
          "its input and its filter should have four dimensions");
  if (layer.kind == Kind::DepthwiseConvolution) return image[3];
  const int64_t groups = image[3] / filter[3];
  require(groups > 0 && filter[0] % groups == 0, "its filter does not fit its input");
  return groups;
}

std::vector<double> scales_of(const BlobValue& value, const NamedData& named_data) {
  return scaling_of(value, named_data).scales;
}

bool scales_its_bias(const Blob& blob, const Layer& layer) {
  if (layer.kind != Kind::FullyConnected || !layer.inputs[0] || !layer.inputs[1] ||
      !layer.inputs[2]) {
    return false;
  }
  return blob.values[*layer.inputs[0]].datatype == Datatype::Float32 &&
         blob.values[*layer.inputs[1]].quantization.scheme == Quantization::Scheme::PerChannel;
}

Tensor scaled_bias(const Blob& blob, const Layer& layer, const NamedData& named_data) {
  const std::vector<double> stored =
      real_constant(blob.values[*layer.inputs[2]], named_data).to_doubles();
  const std::vector<double> scales = scales_of(blob.values[*layer.inputs[1]], named_data);
  require(stored.size() == scales.size(), "its bias does not fit its filter");
  Tensor bias = Tensor::zeros(DType::Float32, {std::ssize(stored)});
  std::ranges::transform(
      stored, scales, reinterpret_cast<float*>(bias.data),
      [](double term, double scale) { return static_cast<float>(term * scale); });
  return bias;
}

Dims torch_filter_order(const Layer& layer) {
  if (layer.kind == Kind::FullyConnected)
    return has_transposed_weights(layer) ? Dims{1, 0} : Dims{0, 1};
  return layer.kind == Kind::DepthwiseConvolution ? Dims{3, 0, 1, 2} : Dims{0, 3, 1, 2};
}

Tensor torch_filter(const Tensor& filter, const Blob& blob, const Layer& layer) {
  if (layer.kind != Kind::TransposedConvolution) return permuted(filter, torch_filter_order(layer));
  const int64_t groups = group_count(blob, layer);
  const Dims& sizes = filter.sizes;
  const Tensor grouped = filter.reshaped({groups, sizes[0] / groups, sizes[1], sizes[2], sizes[3]});
  return permuted(grouped, {0, 4, 1, 2, 3})
      .reshaped({groups * sizes[3], sizes[0] / groups, sizes[1], sizes[2]});
}

}  // namespace etlens::xnnpack
