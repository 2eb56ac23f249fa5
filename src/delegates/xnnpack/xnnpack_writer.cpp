#include <xnnpack_generated.h>

#include <etlens/delegates/blob_header.h>
#include <etlens/delegates/xnnpack/blob.h>
#include <etlens/delegates/xnnpack/xnnpack_layout.h>
#include <etlens/formats/flatbuffer.h>

namespace etlens::xnnpack {
namespace {

namespace fb = xnnpack_fb;

class BlobWriter {
 public:
  explicit BlobWriter(const Blob& blob) : blob_(blob) {
    constants_.push_back(fb::CreateConstant(builder_));  // Index zero means "none".
  }

  Bytes write() && {
    std::vector<flatbuffers::Offset<fb::Value>> values;
    for (size_t i = 0; i < blob_.values.size(); ++i) values.push_back(write_value(i));
    std::vector<flatbuffers::Offset<fb::Node>> nodes;
    for (const Layer& layer : blob_.layers) nodes.push_back(write_layer(layer));
    std::vector<uint32_t> inputs;
    for (const std::optional<size_t> input : blob_.inputs) {
      if (input) inputs.push_back(static_cast<uint32_t>(*input));
    }
    const std::vector<uint32_t> outputs(blob_.outputs.begin(), blob_.outputs.end());
    const auto external_count = static_cast<uint32_t>(blob_.inputs.size() + outputs.size());
    builder_.Finish(fb::CreateGraphDirect(builder_, kOurVersion, &nodes, &values, external_count,
                                          &inputs, &outputs, nullptr, nullptr, &constants_),
                    "XN01");
    return blob_of_parts(kHeaderMagic, finished_text(builder_), data_);
  }

 private:
  uint32_t write_constant(const std::optional<PayloadConstant>& constant) {
    if (!constant) return 0;
    if (constant->key.empty()) {
      constants_.push_back(fb::CreateConstant(builder_, data_.size(), constant->bytes.size()));
      data_ += constant->bytes.text();
      data_.resize(align_up(data_.size(), kBlobAlignment));
    } else {
      constants_.push_back(
          fb::CreateConstantDirect(builder_, UINT64_MAX, 0, constant->key.c_str()));
    }
    return static_cast<uint32_t>(constants_.size() - 1);
  }

  flatbuffers::Offset<void> write_quantization(const Quantization& how) {
    using Scheme = Quantization::Scheme;
    if (how.scheme == Scheme::PerTensor) {
      return fb::CreatePerTensor(builder_, how.scale, how.zero_point).Union();
    }
    if (how.scheme == Scheme::PerToken) return fb::CreatePerToken(builder_, how.token_dims).Union();
    const uint32_t stored = write_constant(how.stored_scales);
    if (how.scheme == Scheme::PerChannel) {
      return fb::CreatePerChannelDirect(builder_, &how.scales, how.channel_dim, stored,
                                        how.scale_count)
          .Union();
    }
    return fb::CreatePerGroupDirect(builder_, &how.scales, how.channel_dim, how.group_size, nullptr,
                                    stored, how.scale_count)
        .Union();
  }

  flatbuffers::Offset<fb::Value> write_value(size_t index) {
    const BlobValue& value = blob_.values[index];
    const auto input = std::find(blob_.inputs.begin(), blob_.inputs.end(), index);
    const auto output = std::find(blob_.outputs.begin(), blob_.outputs.end(), index);
    uint32_t position = kNoValue;
    uint32_t flags = 0;
    if (input != blob_.inputs.end()) {
      position = input - blob_.inputs.begin();
      flags = kInputFlag;
    } else if (output != blob_.outputs.end()) {
      position = blob_.inputs.size() + (output - blob_.outputs.begin());
      flags = kOutputFlag;
    }
    const uint32_t constant = write_constant(value.constant);
    const auto tensor = fb::CreateTensor(
        builder_, static_cast<int16_t>(value.datatype), value.sizes.size(),
        narrowed_vector<uint32_t>(builder_, value.sizes), constant, position, flags, index);
    if (value.quantization.scheme == Quantization::Scheme::None) {
      return fb::CreateValue(builder_, fb::ValueContent::Tensor, tensor.Union());
    }
    const auto quantized = fb::CreateQuantizedTensor(
        builder_, tensor, static_cast<fb::Quantization>(value.quantization.scheme),
        write_quantization(value.quantization));
    return fb::CreateValue(builder_, fb::ValueContent::QuantizedTensor, quantized.Union());
  }

  flatbuffers::Offset<fb::Node> write_layer(const Layer& layer) {
    std::vector<flatbuffers::Offset<flatbuffers::Vector<uint32_t>>> lists;
    lists.reserve(layer.lists.size());
    for (const std::vector<uint32_t>& list : layer.lists) {
      lists.push_back(builder_.CreateVector(list));
    }
    const auto clamp = layer.clamp
                           ? fb::CreateRange(builder_, layer.clamp->first, layer.clamp->second)
                           : flatbuffers::Offset<fb::Range>();
    const std::string_view layout = facts_of(layer.kind).layout;
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (size_t slot = 0; slot < layout.size(); ++slot) {
      const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(slot);
      const size_t nth = std::count(layout.begin(), layout.begin() + slot, layout[slot]);
      const auto put = [&](size_t number) { builder_.AddElement<uint32_t>(field, number, 0); };
      if (layout[slot] == 'i') {
        put(nth < layer.inputs.size() ? layer.inputs[nth].value_or(kNoValue) : kNoValue);
      }
      if (layout[slot] == 'o') put(layer.output);
      if (layout[slot] == 'n') put(layer.numbers.at(nth));
      if (layout[slot] == 'r') put(std::bit_cast<uint32_t>(layer.real));
      if (layout[slot] == 'f') put(layer.flags);
      if (layout[slot] == 'l') builder_.AddOffset(field, lists.at(nth));
    }
    const flatbuffers::Offset<fb::Fields> fields(builder_.EndTable(start));
    return fb::CreateNode(builder_, static_cast<uint8_t>(layer.kind), fields,
                          layer.debug_handle.value_or(kInsertedHandle), clamp);
  }

  const Blob& blob_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<flatbuffers::Offset<fb::Constant>> constants_;
  std::string data_;
};

}  // namespace

Bytes write_xnnpack(const Blob& blob) { return BlobWriter(blob).write(); }

}  // namespace etlens::xnnpack
