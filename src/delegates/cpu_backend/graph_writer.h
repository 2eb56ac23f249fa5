#pragma once

#include <cpu_backend_generated.h>

#include <etlens/core/overloaded.h>
#include <etlens/delegates/payload.h>
#include <etlens/formats/flatbuffer.h>

namespace etlens::cpu_backend {

namespace fb = cpu_backend_fb;

constexpr const char* kIdentifier = "NPTG";
constexpr std::string_view kOperatorPrefix = "torch.ops.";
enum NodeKind : int8_t { kCall, kPlaceholder, kOutputs };
enum OutputKind : int8_t { kTensor, kTensorList };

/// Writes a graph of calls that name no number.
class GraphWriter {
 public:
  explicit GraphWriter(std::string version) : version_(std::move(version)) {}

  using Name = flatbuffers::Offset<flatbuffers::String>;

  Name name(const Argument& reference) {
    const auto* value = reference.get_if<ValueName>();
    return builder_.CreateSharedString(value != nullptr ? value->name : "");
  }

  void add_value(const Argument& reference, const PayloadValue& value, const Dims& sizes,
                 const Dims& dim_order) {
    const auto size_table = [&](int64_t size) { return fb::CreateSize(builder_, size, size); };
    const auto size_tables = table_list(builder_, sizes, size_table);
    const auto type = fb::CreateTensorType(builder_, static_cast<int8_t>(value.dtype), size_tables,
                                           narrowed_vector<int32_t>(builder_, dim_order));
    types_.push_back(fb::CreateNamedType(builder_, name(reference), type));
    if (!value.constant) return;
    constexpr int8_t kConstantRole = 3;
    const Name key = builder_.CreateString(value.constant->key);
    constants_.push_back(fb::CreateConstant(builder_, name(reference), key, type, kConstantRole));
  }

  void add_node(NodeKind kind, const Node& node) {
    const auto inputs = table_list(builder_, node.inputs, [&](const Node::Input& input) {
      const auto argument = argument_table(input.argument);
      return fb::CreateInput(builder_, builder_.CreateSharedString(input.name), argument);
    });
    const auto outputs = table_list(builder_, node.outputs, [&](const Argument& output) {
      const auto* items = output.get_if<Argument::List>();
      if (items == nullptr) return fb::CreateOutput(builder_, name(output));
      const auto listed = names(*items);
      return fb::CreateOutput(builder_, name(output), {}, kTensorList, listed);
    });
    const Name op =
        builder_.CreateString(kind == kCall ? format("{}{}", kOperatorPrefix, node.op) : "");
    const Name own = name(node.outputs.empty() ? Argument{ValueName{"output"}} : node.outputs[0]);
    nodes_.push_back(fb::CreateNode(builder_, own, kind, op, inputs, outputs));
  }

  Bytes finish(const Argument::List& inputs, const Argument& output) {
    add_node(kOutputs, {.inputs = {{"", output}}});
    const auto input_names = names(inputs);
    const auto output_names = names({output});
    const auto nodes = builder_.CreateVector(nodes_);
    const auto graph =
        fb::CreateGraph(builder_, nodes, input_names, output_names, builder_.CreateVector(types_));
    const std::vector roles = {fb::CreateOutputRole(builder_, name(output))};
    const std::vector methods = {
        fb::CreateMethodDirect(builder_, "forward", graph, &constants_, &roles)};
    builder_.Finish(fb::CreateProgramDirect(builder_, version_.c_str(), &methods), kIdentifier);
    return Bytes::copy_of(finished_text(builder_));
  }

 private:
  flatbuffers::Offset<flatbuffers::Vector<Name>> names(const Argument::List& references) {
    return table_list(builder_, references, [&](const Argument& each) { return name(each); });
  }

  template <class Table>
  flatbuffers::Offset<fb::Argument> wrapped(flatbuffers::Offset<Table> table) {
    return fb::CreateArgument(builder_, fb::ContentTraits<Table>::enum_value, table.Union());
  }

  template <class Stored, class Item>
  auto numbers(const Argument::List& items) {
    std::vector<Stored> stored;
    stored.reserve(items.size());
    for (const Argument& item : items) stored.push_back(std::get<Item>(item.content));
    return builder_.CreateVector(stored);
  }

  flatbuffers::Offset<fb::Argument> list_table(const Argument::List& items) {
    if (items.empty() || items[0].get_if<int64_t>() != nullptr)
      return wrapped(fb::CreateIntegers(builder_, numbers<int64_t, int64_t>(items)));
    if (items[0].get_if<double>() != nullptr)
      return wrapped(fb::CreateReals(builder_, numbers<double, double>(items)));
    if (items[0].get_if<bool>() != nullptr)
      return wrapped(fb::CreateFlags(builder_, numbers<uint8_t, bool>(items)));
    const auto listed = names(items);
    if (value_names(items).size() == items.size())
      return wrapped(fb::CreateTensors(builder_, listed));
    std::vector<uint8_t> are_present;
    are_present.reserve(items.size());
    for (const Argument& item : items)
      are_present.push_back(item.get_if<None>() == nullptr ? 1 : 0);
    return wrapped(fb::CreateOptionalTensors(builder_, listed, builder_.CreateVector(are_present)));
  }

  flatbuffers::Offset<fb::Argument> argument_table(const Argument& argument) {
    return match(
        argument.content,
        [&](const ValueName&) { return wrapped(fb::CreateTensor(builder_, name(argument))); },
        [&](bool flag) { return wrapped(fb::CreateFlag(builder_, flag)); },
        [&](int64_t number) { return wrapped(fb::CreateInteger(builder_, number)); },
        [&](double number) { return wrapped(fb::CreateReal(builder_, number)); },
        [&](const std::string& text) {
          return wrapped(fb::CreateTextDirect(builder_, text.c_str()));
        },
        [&](DType dtype) { return wrapped(fb::CreateDType(builder_, static_cast<int8_t>(dtype))); },
        [&](const Argument::List& items) { return list_table(items); },
        [&](const auto&) { return wrapped(fb::CreateNothing(builder_)); });
  }

  std::string version_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<flatbuffers::Offset<fb::NamedType>> types_;
  std::vector<flatbuffers::Offset<fb::Constant>> constants_;
  std::vector<flatbuffers::Offset<fb::Node>> nodes_;
};

}  // namespace etlens::cpu_backend
