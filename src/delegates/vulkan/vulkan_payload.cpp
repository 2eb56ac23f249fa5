#include <vulkan_generated.h>

#include <etlens/compiler/nodes.h>
#include <etlens/core/op_name.h>
#include <etlens/delegates/blob_header.h>
#include <etlens/delegates/vulkan/fused_operators.h>
#include <etlens/delegates/vulkan/vulkan_payload.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/read_checks.h>
#include <etlens/ops/views.h>

namespace etlens::vulkan {
namespace {

namespace fb = vulkan_fb;

constexpr std::string_view kHeaderMagic = "VH00";
constexpr const char* kGraphIdentifier = "VK00";
constexpr std::string_view kPrepack = "et_vk.prepack.default";

// Python's own functions have no namespace there, and nor has sym_size.
std::string graph_name_of(std::string_view op) {
  const auto dots = std::ranges::count(op, '.');
  return format("{}{}", dots == 0 ? "_operator." : dots == 1 ? "aten." : "", op);
}

DType dtype_of_code(int8_t code) {
  using enum DType;
  constexpr std::array kDTypes = {Bool, UInt8, Int8, Int32, Float16, Float32, Float64, Int64};
  require(code >= 0 && code < std::ssize(kDTypes),
          "a value has the datatype {}, which etlens does not know", code);
  return kDTypes[code];
}

// Copies some of a graph's calls, and the values and constants that they need.
class PartWriter {
 public:
  PartWriter(const fb::Graph& root, const Bytes& constants,
             const std::function<Dims(int32_t id)>& sizes_of)
      : root_(root), source_constants_(constants), sizes_of_(sizes_of) {}

  void copy_call(const fb::Call& call) {
    const std::vector<int32_t> args = copies_of(call.args());
    calls_.push_back(fb::CreateCallDirect(builder_, call.id(), call.op()->c_str(), &args));
  }

  int32_t copy_of(int32_t id) {
    if (!copies_.contains(id)) {
      const fb::Value& value = *root_.values()->Get(id);
      values_.push_back(fb::CreateValue(builder_, value.content_type(), content_of(value, id)));
      copies_[id] = static_cast<int32_t>(values_.size() - 1);
    }
    return copies_.at(id);
  }

  Bytes finish(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs) {
    const std::vector<flatbuffers::Offset<fb::Constant>> shaders;
    builder_.Finish(fb::CreateGraphDirect(builder_, "0", &calls_, &values_, &inputs, &outputs,
                                          &constants_, &shaders, root_.storage(), root_.layout()),
                    kGraphIdentifier);
    return blob_of_parts(kHeaderMagic, finished_text(builder_), data_);
  }

 private:
  std::vector<int32_t> copies_of(const flatbuffers::Vector<int32_t>* ids) {
    std::vector<int32_t> copies = numbers_of(ids);
    for (int32_t& id : copies) id = copy_of(id);
    return copies;
  }

  int32_t copy_constant(int32_t index) {
    if (index < 0) return index;
    const fb::Constant& constant = *root_.constants()->Get(index);
    const bool is_named = !text_of(constant.key()).empty();
    constants_.push_back(fb::CreateConstant(builder_, is_named ? constant.offset() : data_.size(),
                                            constant.size(),
                                            builder_.CreateString(text_of(constant.key()))));
    if (!is_named) {
      data_ += source_constants_.slice(constant.offset(), constant.size(), "a constant").text();
      data_.resize(align_up(data_.size(), kBlobAlignment));
    }
    return static_cast<int32_t>(constants_.size() - 1);
  }

  flatbuffers::Offset<void> content_of(const fb::Value& value, int32_t id) {
    const auto items = [&](const auto* list) {
      return builder_.CreateVector(numbers_of(list->items()));
    };
    if (const auto* tensor = value.content_as_Tensor()) {
      const int32_t constant = copy_constant(tensor->constant());
      const auto dims = narrowed_vector<uint32_t>(builder_, sizes_of_(id));
      return fb::CreateTensor(builder_, tensor->datatype(), dims, constant, -1, tensor->storage(),
                              tensor->layout())
          .Union();
    }
    if (const auto* list = value.content_as_Values())
      return fb::CreateValues(builder_, builder_.CreateVector(copies_of(list->items()))).Union();
    if (const auto* number = value.content_as_Integer())
      return fb::CreateInteger(builder_, number->value()).Union();
    if (const auto* number = value.content_as_Real())
      return fb::CreateReal(builder_, number->value()).Union();
    if (const auto* flag = value.content_as_Flag())
      return fb::CreateFlag(builder_, flag->value()).Union();
    if (const auto* text = value.content_as_Text())
      return fb::CreateText(builder_, builder_.CreateString(text_of(text->value()))).Union();
    if (const auto* list = value.content_as_Integers())
      return fb::CreateIntegers(builder_, items(list)).Union();
    if (const auto* list = value.content_as_Reals())
      return fb::CreateReals(builder_, items(list)).Union();
    if (const auto* list = value.content_as_Flags())
      return fb::CreateFlags(builder_, items(list)).Union();
    return fb::CreateNothing(builder_).Union();
  }

  const fb::Graph& root_;
  const Bytes& source_constants_;
  std::function<Dims(int32_t)> sizes_of_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<flatbuffers::Offset<fb::Call>> calls_;
  std::vector<flatbuffers::Offset<fb::Value>> values_;
  std::vector<flatbuffers::Offset<fb::Constant>> constants_;
  std::map<int32_t, int32_t> copies_;
  std::string data_;
};

class VulkanPayload final : public GraphPayload {
 public:
  VulkanPayload(const AtenFormat& vulkan, const Bytes& blob)
      : GraphPayload(vulkan, &operator_rules()), parts_(parts_of_blob(blob, kHeaderMagic)) {
    require_known_identifier(parts_.graph, 4, kGraphIdentifier);
    require(parts_.graph.has_at(4, kGraphIdentifier), "damaged: it has no graph");
    root_ = &require_root<fb::Graph>(parts_.graph);
    sections = {{"graphs", parts_.header_and_graph}};
    for (const fb::Call* call : or_empty(root_->calls())) {
      at_place(format("node {}", layers.size()), [&] { read_call(*call, vulkan); });
    }
    for (const uint32_t id : or_empty(root_->inputs()))
      inputs.emplace_back(value_in(argument_at(id)));
    for (const uint32_t id : or_empty(root_->outputs()))
      outputs.push_back(value_in(argument_at(id)));
    finish();
  }

  // Without its padding. A row of an int8 convolution's filter has the height, the width and the
  // channels.
  LayerConstant constant_of(size_t layer, size_t position,
                            const NamedData& named_data) const override {
    constexpr size_t kKernelSize = 9;
    LayerConstant constant = GraphPayload::constant_of(layer, position, named_data);
    const Node& call =
        *std::ranges::find(calls_, layer, [](const Node& each) { return each.origin.layer; });
    const LayerKind& kind = *layers[layer].kind;
    const Dims& result = values[layers[layer].output].sizes;
    if (!kind.has_filter() || result.size() < 2) return constant;
    const int64_t channels = kind.role == LayerKind::Linear ? result.back() : result[1];
    if (constant.real.rank() == 1 && constant.real.sizes[0] > channels)
      constant.real = narrowed(constant.real, 0, 0, channels);
    const Dims& image = values[layers[layer].inputs[0].value()].sizes;
    if (!call.op.starts_with("et_vk.q8ta_conv2d") || position != 1 || constant.real.rank() != 2 ||
        call.inputs.size() < kKernelSize + 2 || image.size() != 4) {
      return constant;
    }
    Dims sizes = compiler::literal_integers(call.inputs[kKernelSize].argument).value_or(Dims());
    const auto* groups = call.inputs[call.inputs.size() - 2].argument.get_if<int64_t>();
    sizes.push_back(groups != nullptr && *groups > 0 ? image[1] / *groups : 0);
    const Tensor rows = narrowed(constant.real, 1, 0, element_count(sizes));
    sizes.insert(0, rows.sizes[0]);
    constant.real = rows.reshaped(sizes);
    return constant;
  }

 private:
  Argument read_tensor(const fb::Tensor& tensor) {
    const DType dtype = dtype_of_code(tensor.datatype());
    PayloadValue value{short_name_of(dtype), dtype, Dims::of(numbers_of(tensor.dims()))};
    if (tensor.constant() >= 0) {
      const fb::Constant& constant = *item_at(root_->constants(), tensor.constant(), "constant");
      value.constant = {{}, copy_.text(constant.key()), constant.size()};
      if (value.constant->key.empty())
        value.constant->bytes =
            parts_.constants.slice(constant.offset(), constant.size(), "a constant");
    }
    return add_tensor(std::move(value));
  }

  template <class Item, class List>
  Argument read_list(const List& list) {
    Argument::List items;
    for (const auto item : copy_.numbers(list.items())) items.push_back({static_cast<Item>(item)});
    limit_.count(items.size() * sizeof(Argument));
    return {std::move(items)};
  }

  Argument argument_at(int64_t id, bool is_in_list = false) {
    const fb::Value& value = *item_at(root_->values(), id, "value");
    limit_.count(sizeof(Argument));
    if (const auto known = named_.find(id); known != named_.end()) return known->second;
    if (const auto* tensor = value.content_as_Tensor()) return named_[id] = read_tensor(*tensor);
    if (value.content_as_Size() != nullptr) return named_[id] = add_number();
    if (const auto* number = value.content_as_Integer()) return {number->value()};
    if (const auto* number = value.content_as_Real()) return {number->value()};
    if (const auto* flag = value.content_as_Flag()) return {flag->value()};
    if (const auto* text = value.content_as_Text()) return {copy_.text(text->value())};
    if (value.content_type() == fb::Content::Nothing) return {};
    require(!is_in_list, "damaged: a list holds a list");
    if (const auto* list = value.content_as_Integers()) return read_list<int64_t>(*list);
    if (const auto* list = value.content_as_Reals()) return read_list<double>(*list);
    if (const auto* list = value.content_as_Flags()) return read_list<bool>(*list);
    require(value.content_as_Values() != nullptr, "a value is of a kind that etlens does not know");
    Argument::List items;
    for (const int32_t item : or_empty(value.content_as_Values()->items()))
      items.push_back(argument_at(item, true));
    return {std::move(items)};
  }

  void read_call(const fb::Call& stored, const AtenFormat& vulkan) {
    const std::string_view op = copy_.view(stored.op());
    const std::vector<int32_t> ids = copy_.numbers(stored.args());
    require(!op.empty() && !ids.empty(), "damaged: it has no operator or no result");
    if (op == kPrepack) {  // It only moves a constant to the GPU.
      item_at(root_->values(), ids.back(), "value");
      const size_t constant = value_in(argument_at(ids.front()));
      require(named_.emplace(ids.back(), reference_to(constant)).second,
              "damaged: a value is given twice");
      prepacks_[constant] = &stored;
      return;
    }
    Node call{.op = graph_name_of(op), .outputs = {argument_at(ids.back())}};
    if (value_names(call.outputs).empty()) return;  // An assertion.
    for (const int32_t id : std::span(ids).first(ids.size() - 1))
      call.inputs.push_back({"", argument_at(id)});
    const std::string_view name = base_name_of(op);
    const auto found = std::ranges::find(fused_operators(), name, &FusedOperator::name);
    const FusedOperator fused = found != fused_operators().end() ? *found : FusedOperator();
    if (fused.scales && *fused.scales < call.inputs.size())
      values[value_in(call.inputs[*fused.scales].argument)].is_scales = true;
    if (fused.nibbles && *fused.nibbles < call.inputs.size())
      values[value_in(call.inputs[*fused.nibbles].argument)].packed_type = "int4";
    stored_calls_.push_back(&stored);
    if (add_call(std::move(call), *vulkan.kind_named(name), fused.positions))
      layers.back().event_id = stored.id();
  }

  Bytes write(const Part& part) const override {
    PartWriter writer(*root_, parts_.constants,
                      [&](int32_t id) { return part.sizes.at(value_in(named_.at(id))); });
    for (const auto& [value, sizes] : part.sizes) {
      if (prepacks_.contains(value)) writer.copy_call(*prepacks_.at(value));
    }
    for (const size_t call : part.calls) writer.copy_call(*stored_calls_[call]);
    std::map<size_t, int32_t> ids;
    for (const auto& [id, reference] : named_) ids[value_in(reference)] = static_cast<int32_t>(id);
    std::vector<uint32_t> part_inputs;
    part_inputs.reserve(part.inputs.size());
    for (const size_t value : part.inputs) part_inputs.push_back(writer.copy_of(ids.at(value)));
    return writer.finish(part_inputs, {static_cast<uint32_t>(writer.copy_of(ids.at(part.output)))});
  }

  BlobParts parts_;
  const fb::Graph* root_ = nullptr;
  Copier copy_{parts_.graph};
  ExpansionLimit limit_ = ExpansionLimit::for_copies(parts_.graph.size(), "its arguments");
  std::map<int64_t, Argument> named_;           // The tensors and sizes, by their ids in the blob.
  std::vector<const fb::Call*> stored_calls_;   // One for each of `calls_`.
  std::map<size_t, const fb::Call*> prepacks_;  // By the constant that each moves.
};

}  // namespace

std::string_view base_name_of(std::string_view op) {
  return std::ranges::count(op, '.') < 2 ? op.substr(0, op.find('.')) : OpName(op).base;
}

std::unique_ptr<const Payload> read_payload(const AtenFormat& vulkan, const Bytes& blob) {
  return reading_blob(vulkan, [&] { return std::make_unique<VulkanPayload>(vulkan, blob); });
}

}  // namespace etlens::vulkan
