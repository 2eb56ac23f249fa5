#include <map>
#include <set>
#include <xnnpack_generated.h>

#include <etlens/delegates/blob_header.h>
#include <etlens/delegates/xnnpack/rewrites.h>
#include <etlens/delegates/xnnpack/xnnpack_layout.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/read_checks.h>

namespace etlens::xnnpack {
namespace {

BlobParts parts_of(const Bytes& blob) {
  BlobParts parts = parts_of_blob(blob, kHeaderMagic);
  require_known_identifier(parts.graph, 4, "XN01", "XN00");
  return parts;
}

const xnnpack_fb::Tensor& tensor_in(const xnnpack_fb::Value& value) {
  const auto* quantized = value.content_as_QuantizedTensor();
  const auto* tensor = quantized != nullptr ? quantized->tensor() : value.content_as_Tensor();
  require(tensor != nullptr, "damaged: a value is no tensor");
  return *tensor;
}

class BlobReader {
 public:
  explicit BlobReader(const Bytes& bytes)
      : parts_(parts_of(bytes)), root_(require_root<xnnpack_fb::Graph>(parts_.graph)) {}

  Blob read() && {
    for (const xnnpack_fb::Value* value : or_empty(root_.values())) add_value(*value);
    for (const xnnpack_fb::Node* node : or_empty(root_.nodes())) {
      at_place(format("node {}", blob_.layers.size()), [&] { add_layer(*node); });
    }
    for (const Layer& layer : blob_.layers) {
      if (becomes_fully_connected(layer) && layer.inputs[0])
        blob_.values[*layer.inputs[0]].quantization.token_dims = 1;
    }
    // Inputs come first, and one that nothing reads leaves a gap.
    require(!outputs_.empty(), "damaged: it has no output");
    const uint32_t first_output = outputs_.begin()->first;
    require(first_output <= kMostArguments &&
                (inputs_.empty() || inputs_.rbegin()->first < first_output) &&
                outputs_.rbegin()->first - first_output == outputs_.size() - 1,
            "damaged: its inputs and outputs are not numbered in order");
    blob_.inputs.resize(first_output);
    for (const auto& [position, value] : inputs_) blob_.inputs[position] = value;
    for (const auto& [position, value] : outputs_) blob_.outputs.push_back(value);
    blob_.graph_bytes = parts_.header_and_graph;
    return std::move(blob_);
  }

 private:
  static constexpr uint32_t kMostArguments = 1 << 16;

  std::optional<PayloadConstant> constant_at(uint32_t index) {
    if (index == 0) return std::nullopt;
    if (or_empty(root_.constants()).size() == 0) {
      const auto* stored = item_at(root_.inline_constants(), index, "constant");
      return PayloadConstant{bytes_of(stored->bytes(), parts_.graph)};
    }
    const xnnpack_fb::Constant* constant = item_at(root_.constants(), index, "constant");
    if (!text_of(constant->key()).empty())
      return PayloadConstant{{}, copy_.text(constant->key()), constant->size()};
    return PayloadConstant{
        parts_.constants.slice(constant->offset(), constant->size(), "a constant")};
  }

  Quantization quantization_of(const xnnpack_fb::QuantizedTensor& tensor) {
    using Scheme = Quantization::Scheme;
    const auto per_part = [&](Scheme scheme, const auto& table) {
      return Quantization{.scheme = scheme,
                          .channel_dim = table.channel_dim(),
                          .scales = copy_.numbers(table.scales()),
                          .stored_scales = constant_at(table.scale_constant()),
                          .scale_count = table.scale_count()};
    };
    if (const auto* whole = tensor.quantization_as_PerTensor()) {
      return {Scheme::PerTensor, whole->scale(), whole->zero_point()};
    }
    if (const auto* token = tensor.quantization_as_PerToken()) {
      return {.scheme = Scheme::PerToken, .token_dims = token->token_dims()};
    }
    if (const auto* channel = tensor.quantization_as_PerChannel()) {
      return per_part(Scheme::PerChannel, *channel);
    }
    const auto* group = tensor.quantization_as_PerGroup();
    require(group != nullptr, "a value is quantized in a way that etlens does not know");
    Quantization quantization = per_part(Scheme::PerGroup, *group);
    quantization.group_size = group->group_size();
    return quantization;
  }

  void add_value(const xnnpack_fb::Value& stored) {
    const xnnpack_fb::Tensor& tensor = tensor_in(stored);
    const auto datatype = static_cast<Datatype>(tensor.datatype());
    require(datatype >= Datatype::Float32 && datatype <= Datatype::BFloat16,
            "a value has the datatype {}, which etlens does not know", tensor.datatype());
    BlobValue value{
        datatype, Dims::of(numbers_of(tensor.dims())), {}, constant_at(tensor.constant())};
    element_count(value.sizes);  // Throws if no memory could hold it.
    if (const auto* quantized = stored.content_as_QuantizedTensor()) {
      value.quantization = quantization_of(*quantized);
    }
    if ((tensor.flags() & kInputFlag) != 0) inputs_[tensor.external_id()] = blob_.values.size();
    if ((tensor.flags() & kOutputFlag) != 0) outputs_[tensor.external_id()] = blob_.values.size();
    indices_[tensor.id()] = blob_.values.size();
    blob_.values.push_back(std::move(value));
  }

  size_t value_named(uint32_t id) const {
    const auto found = indices_.find(id);
    require(found != indices_.end(), "damaged: it uses value {}, which is not there", id);
    return found->second;
  }

  void add_layer(const xnnpack_fb::Node& node) {
    Layer layer{static_cast<Kind>(node.kind())};
    const KindFacts& facts = facts_of(layer.kind);
    if (facts.name.empty()) {
      throw Error(format("it is of the kind {}, which etlens does not know", node.kind()),
                  "It may be from a release of ExecuTorch after 1.6");
    }
    require(node.fields() != nullptr, "damaged: it has no fields");
    read_fields(*reinterpret_cast<const flatbuffers::Table*>(node.fields()), facts.layout, layer);
    if (node.debug_handle() != kInsertedHandle && node.debug_handle() != 0) {
      layer.debug_handle = node.debug_handle();
    }
    if (node.clamp() != nullptr) layer.clamp = {node.clamp()->min(), node.clamp()->max()};
    // The exporter may leave a converted image's sizes channels-first.
    if (layer.kind == Kind::Convert && layer.inputs[0]) {
      blob_.values[layer.output].sizes = blob_.values[*layer.inputs[0]].sizes;
    }
    blob_.layers.push_back(std::move(layer));
  }

  // The schema knows nothing of these slots, so each is verified here.
  void read_fields(const flatbuffers::Table& table, std::string_view layout, Layer& layer) {
    flatbuffers::Verifier verifier(
        reinterpret_cast<const uint8_t*>(parts_.graph.data()),
        std::min<size_t>(parts_.graph.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    const size_t joined = concatenated_count(layer.kind);
    bool has_output = false;
    for (size_t slot = 0; slot < layout.size(); ++slot) {
      const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(slot);
      require(table.VerifyField<uint32_t>(verifier, field, sizeof(uint32_t)),
              "damaged: its fields lie outside the blob");
      const auto number = table.GetField<uint32_t>(field, 0);
      switch (layout[slot]) {
        case 'i':
          if (joined > 0 && layer.inputs.size() == joined) break;
          layer.inputs.push_back(number == kNoValue ? std::nullopt
                                                    : std::optional(value_named(number)));
          break;
        case 'o':
          if (!std::exchange(has_output, true)) layer.output = value_named(number);
          break;
        case 'n':
          layer.numbers.push_back(number);
          break;
        case 'l':
          layer.lists.push_back(read_list(table, field, verifier));
          break;
        case 'r':
          layer.real = std::bit_cast<float>(number);
          break;
        case 'f':
          layer.flags = number;
          break;
      }
    }
  }

  std::vector<uint32_t> read_list(const flatbuffers::Table& table, flatbuffers::voffset_t field,
                                  const flatbuffers::Verifier& verifier) {
    require(table.VerifyOffset(verifier, field), "damaged: a list lies outside the blob");
    const auto* list = table.GetPointer<const flatbuffers::Vector<uint32_t>*>(field);
    require(verifier.VerifyVector(list), "damaged: a list lies outside the blob");
    return copy_.numbers(list);
  }

  BlobParts parts_;
  const xnnpack_fb::Graph& root_;
  Copier copy_{parts_.graph};
  Blob blob_;
  std::map<uint32_t, size_t> indices_;  // Of values, by their ids.
  std::map<uint32_t, size_t> inputs_;   // Likewise, by their positions among the arguments.
  std::map<uint32_t, size_t> outputs_;
};

}  // namespace

Blob read_xnnpack(const Bytes& blob) {
  return in_file("", kCopyOrExportAgain, [&] {
    return at_place("the XNNPACK blob", [&] { return BlobReader(blob).read(); });
  });
}

// It reads no node, so that it also serves a blob with kinds that we do not know.
std::optional<size_t> count_outputs(const Bytes& blob) {
  std::set<uint32_t> outputs;
  try {
    const BlobParts parts = parts_of(blob);
    for (const auto* value : or_empty(require_root<xnnpack_fb::Graph>(parts.graph).values())) {
      const xnnpack_fb::Tensor& tensor = tensor_in(*value);
      if ((tensor.flags() & kOutputFlag) != 0) outputs.insert(tensor.external_id());
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return outputs.empty() ? std::nullopt : std::optional(outputs.size());
}

bool is_our_blob(const Bytes& blob) {
  try {
    const BlobParts parts = parts_of(blob);
    const auto* version = require_root<xnnpack_fb::Graph>(parts.graph).version();
    return flatbuffers::GetStringView(version) == kOurVersion;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace etlens::xnnpack
