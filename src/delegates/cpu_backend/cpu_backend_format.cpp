#include <etlens/core/op_name.h>
#include <etlens/delegates/blob_header.h>
#include <etlens/delegates/cpu_backend/cpu_backend_format.h>
#include <etlens/delegates/cpu_backend/graph_writer.h>
#include <etlens/delegates/graph_payload.h>

namespace etlens::cpu_backend {
namespace {

template <class Table>
const Table& present(const Table* table) {
  require(table != nullptr, "damaged: a table is missing");
  return *table;
}

class CpuPayload final : public GraphPayload {
 public:
  CpuPayload(const AtenFormat& cpu, const Bytes& blob)
      : GraphPayload(cpu, nullptr), bytes_(aligned_for_tables(blob)) {
    require(bytes_.has_at(4, kIdentifier), "damaged: it has no graph");
    const auto& root = require_root<fb::Program>(bytes_);
    version_ = copy_.text(root.version());
    const fb::Method& method = *item_at(root.methods(), 0, "method");
    const fb::Graph& graph = present(method.graph());
    sections = {{"graphs", blob}};
    if (or_empty(method.state()).size() > 0) obstacle = kKeepsState;
    for (const fb::Constant* constant : or_empty(method.constants())) {
      PayloadValue& value = read_value(constant->name(), present(constant->type()));
      value.constant = {
          {}, copy_.text(constant->key()), element_count(value.sizes) * size_of(value.dtype)};
      if (constant->is_mutated()) obstacle = kKeepsState;
    }
    for (const fb::NamedType* named : or_empty(graph.types())) {
      if (!named_.contains(text_of(named->name())))
        read_value(named->name(), present(named->type()));
    }
    for (const auto* name : or_empty(graph.inputs())) inputs.emplace_back(value_in(named(name)));
    for (const fb::Node* node : or_empty(graph.nodes())) {
      if (node->kind() != kCall) continue;
      at_place(format("node {}", layers.size()), [&] { read_call(*node, cpu); });
    }
    for (const auto* name : or_empty(graph.outputs())) outputs.push_back(value_in(named(name)));
    finish();
    for (const auto& [value, order] : orders_) {
      const bool is_argument =
          std::ranges::count(inputs, value) + std::ranges::count(outputs, value) > 0;
      if (is_argument && order != identity_order(order.size()))
        obstacle = "an argument is not contiguous";
    }
  }

 private:
  static constexpr std::string_view kKeepsState = "it keeps state between calls";

  PayloadValue& read_value(const flatbuffers::String* name, const fb::TensorType& type) {
    const DType dtype = dtype_from_code(type.dtype());
    PayloadValue value{short_name_of(dtype), dtype};
    for (const fb::Size* size : or_empty(type.sizes())) {
      value.has_open_sizes |= size->most() < 0;
      value.sizes.push_back(std::max<int64_t>(size->most(), 0));
    }
    if (type.quantization() != nullptr)
      obstacle = "it has packed weights, which etlens cannot decode";
    const Dims order = Dims::of(copy_.numbers(type.dim_order()));
    orders_[values.size()] =
        is_dim_order(order, value.sizes.size()) ? order : identity_order(value.sizes.size());
    named_[copy_.view(name)] = add_tensor(std::move(value));
    return values.back();
  }

  Argument named(const flatbuffers::String* name) {
    const auto found = named_.find(copy_.view(name));
    require(found != named_.end(), "damaged: it uses {}, which is not there", text_of(name));
    limit_.count(sizeof(Argument));
    return found->second;
  }

  template <class Table>
  Argument read_number(const Table& number) {
    return text_of(number.reference()).empty() ? Argument{number.value()}
                                               : named(number.reference());
  }

  template <class Item, class List>
  Argument::List read_list(const List& list) {
    Argument::List items;
    for (const auto item : copy_.numbers(list.items())) items.push_back({static_cast<Item>(item)});
    limit_.count(items.size() * sizeof(Argument));
    return items;
  }

  // An empty name stands for the literal in its place, or else for an absent tensor.
  Argument read_names(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* names,
                      Argument::List items = {}) {
    items.resize(std::max<size_t>(items.size(), or_empty(names).size()));
    limit_.count(items.size() * sizeof(Argument));
    for (uint32_t i = 0; i < or_empty(names).size(); ++i) {
      if (names->Get(i)->size() > 0) items[i] = named(names->Get(i));
    }
    return {std::move(items)};
  }

  Argument read_argument(const fb::Argument& stored) {
    if (const auto* tensor = stored.content_as_Tensor()) return named(tensor->name());
    if (const auto* number = stored.content_as_Integer()) return read_number(*number);
    if (const auto* number = stored.content_as_Real()) return read_number(*number);
    if (const auto* flag = stored.content_as_Flag()) return read_number(*flag);
    if (const auto* text = stored.content_as_Text()) return {copy_.text(text->value())};
    if (const auto* dtype = stored.content_as_DType()) return {dtype_from_code(dtype->value())};
    if (const auto* list = stored.content_as_Integers())
      return read_names(list->references(), read_list<int64_t>(*list));
    if (const auto* list = stored.content_as_Reals()) return {read_list<double>(*list)};
    if (const auto* list = stored.content_as_Flags()) return {read_list<bool>(*list)};
    if (const auto* list = stored.content_as_Tensors()) return read_names(list->names());
    if (const auto* list = stored.content_as_OptionalTensors()) return read_names(list->names());
    if (stored.content_type() != fb::Content::Nothing) obstacle = "it has control flow";
    return {};
  }

  void read_call(const fb::Node& node, const AtenFormat& cpu) {
    std::string_view op = copy_.view(node.op());
    if (op.starts_with(kOperatorPrefix)) op.remove_prefix(kOperatorPrefix.size());
    Node call{.op = std::string(op)};
    for (const fb::Input* input : or_empty(node.inputs())) {
      call.inputs.push_back({copy_.text(input->name()), read_argument(present(input->argument()))});
      if (input->is_mutated()) obstacle = kKeepsState;
    }
    for (const fb::Output* output : or_empty(node.outputs())) {
      if (output->kind() > kTensorList) named_[copy_.view(output->name())] = add_number();
      call.outputs.push_back(output->kind() == kTensorList ? read_names(output->names())
                                                           : named(output->name()));
    }
    if (!call.outputs.empty()) add_call(std::move(call), *cpu.kind_named(OpName(op).base));
  }

  Tensor decode(size_t value, const Bytes& stored) const override {
    const Dims& sizes = values[value].sizes;
    return Tensor::view(values[value].dtype, sizes, dense_strides(sizes, orders_.at(value)),
                        stored);
  }

  Bytes write(const Part& part) const override {
    GraphWriter writer(version_);
    Argument::List part_inputs;
    for (const size_t value : part.inputs) part_inputs.push_back(reference_to(value));
    for (const auto& [value, sizes] : part.sizes) {
      const bool is_constant = values[value].constant.has_value();
      writer.add_value(reference_to(value), values[value], sizes,
                       is_constant ? orders_.at(value) : identity_order(sizes.size()));
      if (is_constant || std::ranges::count(part.inputs, value) > 0)
        writer.add_node(kPlaceholder, {.outputs = {reference_to(value)}});
    }
    for (const size_t call : part.calls) writer.add_node(kCall, calls_[call]);
    return writer.finish(part_inputs, reference_to(part.output));
  }

  Bytes bytes_;
  Copier copy_{bytes_};
  ExpansionLimit limit_ = ExpansionLimit::for_copies(bytes_.size(), "its arguments");
  std::string version_;
  std::map<std::string_view, Argument> named_;
  std::map<size_t, Dims> orders_;  // In which the dimensions of each tensor lie.
};

class CpuFormat final : public AtenFormat {
 public:
  CpuFormat()
      : AtenFormat({.backend = "CpuBackend",
                    .name = "CpuBackend",
                    .may_use_half_precision = false,
                    .packs_weights = false,
                    .fallback_advice = "CPUPartitioner takes only float32 tensors of static sizes.",
                    .quantization_advice = "CpuBackend takes no quantized layer, so lower such a "
                                           "model with XnnpackPartitioner."}) {}

  std::unique_ptr<const Payload> read(const Delegate& delegate) const override {
    return reading_blob(*this, [&] { return std::make_unique<CpuPayload>(*this, delegate.blob); });
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<CpuFormat>(); }

}  // namespace etlens::cpu_backend
