#include <tosa_generated.h>

#include <etlens/compiler/nodes.h>
#include <etlens/delegates/blob_header.h>
#include <etlens/delegates/graph_payload.h>
#include <etlens/delegates/tosa/operators.h>
#include <etlens/delegates/tosa/tosa_payload.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/ops/elements.h>

namespace etlens::tosa {
namespace {

namespace fb = tosa_fb;
using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

constexpr const char* kIdentifier = "TOSA";

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;  // That holds it. None if etlens cannot compute on it.
};

ElementType element_type_of(uint32_t code) {
  using enum DType;
  constexpr ElementType kTypes[] = {
      {"bool", Bool},   {"int4", Int8},    {"int8", Int8},    {"int16", Int16},   {"int32", Int32},
      {"int48", Int64}, {"fp32", Float32}, {"fp16", Float16}, {"bf16", BFloat16}, {"shape"},
      {"fp8e4m3"},      {"fp8e5m2"},       {"fp6e2m3"},       {"fp6e3m2"},        {"fp4e2m1"},
      {"fp8ue8m0"},     {"int64", Int64},  {"mxint8"}};
  require(code - 1 < std::size(kTypes), "a tensor has the type {}, which etlens does not know",
          code);
  return kTypes[code - 1];
}

const OperatorFacts& facts_of(const fb::Operator& op) {
  if (op.op() - 1 >= known_operators().size()) {
    throw Error(format("it is of the kind {}, which etlens does not know", op.op()),
                "It may be of a version of TOSA after 1.1");
  }
  return known_operators()[op.op() - 1];
}

const flatbuffers::Table* attributes_of(const fb::Operator& op) {
  return reinterpret_cast<const flatbuffers::Table*>(op.attributes());
}

template <class Item>
const flatbuffers::Vector<Item>* list_at(const flatbuffers::Table& table, size_t slot) {
  return table.GetPointer<const flatbuffers::Vector<Item>*>(flatbuffers::FieldIndexToOffset(slot));
}

flatbuffers::Offset<fb::Attributes> copy_attributes(flatbuffers::FlatBufferBuilder& builder,
                                                    const fb::Operator& op) {
  const std::string_view layout = facts_of(op).attributes;
  const flatbuffers::Table* table = attributes_of(op);
  std::vector<flatbuffers::Offset<void>> lists(layout.size());
  for (size_t slot = 0; slot < layout.size(); ++slot) {
    if (layout[slot] == 'l')
      lists[slot] = builder.CreateVector(numbers_of(list_at<int32_t>(*table, slot))).Union();
    if (layout[slot] == 'e')
      lists[slot] = builder.CreateVector(numbers_of(list_at<uint8_t>(*table, slot))).Union();
  }
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (size_t slot = 0; slot < layout.size(); ++slot) {
    const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(slot);
    if (!lists[slot].IsNull()) {
      builder.AddOffset(field, lists[slot]);
    } else if (layout[slot] == 'b') {
      builder.AddElement<uint8_t>(field, table->GetField<uint8_t>(field, 0), 0);
    } else {
      builder.AddElement<int32_t>(field, table->GetField<int32_t>(field, 0), 0);
    }
  }
  return builder.EndTable(start);
}

class TosaPayload final : public GraphPayload {
 public:
  TosaPayload(const DelegateFormat& tosa, const Bytes& blob)
      : GraphPayload(tosa, &operator_rules()), blob_(blob), bytes_(aligned_for_tables(blob)) {
    require(bytes_.has_at(4, kIdentifier), "damaged: it has no graph");
    root_ = &require_root<fb::Graph>(bytes_);
    require(root_->version() != nullptr, "damaged: it has no version");
    require(root_->version()->major_number() == 1, "it is of TOSA {}.{}, but etlens knows only 1.x",
            root_->version()->major_number(), root_->version()->minor_number());
    const fb::Block& block = *item_at(item_at(root_->regions(), 0, "region")->blocks(), 0, "block");
    for (const fb::Tensor* tensor : or_empty(block.tensors())) read_tensor(*tensor);
    for (const fb::Shape* shape : or_empty(block.shapes())) read_shape(*shape);
    for (const fb::Operator* op : or_empty(block.operators()))
      at_place(format("node {}", layers.size()), [&] { read_call(*op); });
    for (const size_t value : values_in(named(block.inputs()))) inputs.emplace_back(value);
    outputs = values_in(named(block.outputs()));
    finish();
    add_remaining_sections(blob, "graphs");
  }

 private:
  void read_tensor(const fb::Tensor& tensor) {
    const ElementType type = element_type_of(tensor.dtype());
    if (!type.dtype)
      obstacle = format("it has tensors of {}, on which etlens cannot compute", type.name);
    if (tensor.is_variable()) obstacle = "it keeps state between calls";
    PayloadValue value{type.name, type.dtype.value_or(DType::UInt8)};
    for (const int32_t size : copy_.numbers(tensor.sizes())) {
      value.has_open_sizes |= size < 0;
      value.sizes.push_back(std::max(size, 0));
    }
    if (type.name == "int4" || type.name == "int48") value.packed_type = type.name;
    stored_tensors_[values.size()] = &tensor;
    named_[copy_.view(tensor.name())] = add_tensor(std::move(value));
  }

  void read_shape(const fb::Shape& shape) {
    require(shape.rank() <= 2 * Dims::kMaxRank, "a shape has {} dimensions", shape.rank());
    const Bytes data = bytes_of(shape.data(), bytes_);
    Argument::List items;
    for (uint32_t dim = 0; dim < shape.rank(); ++dim) {
      items.push_back(data.empty()
                          ? add_number()
                          : Argument{data.read<int64_t>(dim * sizeof(int64_t), "a shape")});
    }
    limit_.count(items.size() * sizeof(PayloadValue));
    stored_shapes_[text_of(shape.name())] = &shape;
    named_[copy_.view(shape.name())] = {std::move(items)};
  }

  Argument::List named(const Names* names) {
    Argument::List arguments;
    for (const flatbuffers::String* name : or_empty(names)) {
      const auto found = named_.find(copy_.view(name));
      require(found != named_.end(), "damaged: it uses {}, which is not there", text_of(name));
      arguments.push_back(found->second);
      limit_.count(sizeof(Argument) * (stored_shapes_.contains(found->first) ? Dims::kMaxRank : 1));
    }
    return arguments;
  }

  // It lies in the blob itself, also where the tables had to be copied.
  Bytes data_of(const fb::Tensor& tensor) const {
    if (or_empty(tensor.data()).size() == 0)
      return blob_.slice(tensor.offset(), tensor.size(), "a constant");
    const Bytes data = bytes_of(tensor.data(), bytes_);
    return blob_.slice(data.data() - bytes_.data(), data.size(), "a constant");
  }

  // The schema knows nothing of these slots, so each is verified here.
  void read_attributes(const fb::Operator& op, DType dtype, Argument::List& arguments) {
    constexpr int32_t kIgnoresNans = 2;
    const std::string_view layout = facts_of(op).attributes;
    const flatbuffers::Table* table = attributes_of(op);
    require(table != nullptr || layout.empty(), "damaged: it has no attributes");
    flatbuffers::Verifier verifier(
        reinterpret_cast<const uint8_t*>(bytes_.data()),
        std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
    const auto verified = [](bool holds) {
      require(holds, "damaged: an attribute lies outside it");
    };
    for (size_t slot = 0; slot < layout.size(); ++slot) {
      const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(slot);
      if (layout[slot] == 'b') {
        verified(table->VerifyField<uint8_t>(verifier, field, 1));
        arguments.push_back({table->GetField<uint8_t>(field, 0) != 0});
      } else if (layout[slot] == 'l') {
        verified(table->VerifyOffset(verifier, field) &&
                 verifier.VerifyVector(list_at<int32_t>(*table, slot)));
        arguments.push_back(
            compiler::integer_list(Dims::of(copy_.numbers(list_at<int32_t>(*table, slot)))));
      } else if (layout[slot] == 'e') {
        verified(table->VerifyOffset(verifier, field) &&
                 verifier.VerifyVector(list_at<uint8_t>(*table, slot)));
        const Tensor element =
            Tensor::view(dtype, {}, {}, bytes_of(list_at<uint8_t>(*table, slot), bytes_)).clone();
        arguments.push_back(is_floating(dtype) ? Argument{load_real(element, 0)}
                                               : Argument{load_integer(element, 0)});
      } else {
        verified(table->VerifyField<int32_t>(verifier, field, sizeof(int32_t)));
        const int64_t number = table->GetField<int32_t>(field, 0);
        if (layout[slot] == 'n') arguments.push_back({number});
        if (layout[slot] == 'p' && number == kIgnoresNans && is_floating(dtype))
          obstacle = "it has an operator that ignores NaNs, for which etlens has no rule";
      }
    }
  }

  void read_call(const fb::Operator& op) {
    const OperatorFacts& facts = facts_of(op);
    Node call{.op = format("tosa.{}.default", facts.name), .outputs = named(op.outputs())};
    const std::vector<size_t> results = values_in(call.outputs);
    if (facts.name == "CONST" || facts.name == "CONST_SHAPE") {
      for (const flatbuffers::String* name : or_empty(op.outputs()))
        constants_[text_of(name)] = &op;
      for (const size_t value : results) {
        if (!values[value].is_number)
          values[value].constant = {data_of(*stored_tensors_.at(value))};
      }
      return;
    }
    if (results.empty() && facts.name.ends_with("_SHAPE")) return;  // An assertion, or no sizes.
    Argument::List arguments = named(op.inputs());
    const std::vector<size_t> operands = values_in(arguments);
    if (facts.name.starts_with("CONCAT")) arguments = {{arguments}};
    if (facts.name == "SLICE_SHAPE")
      std::ranges::for_each(arguments, [&](Argument& each) { make_literal(each); });
    read_attributes(op, operands.empty() ? DType::Int32 : values[operands[0]].dtype, arguments);
    if (!results.empty()) arguments.push_back({values[results[0]].dtype});
    for (Argument& argument : arguments) call.inputs.push_back({"", std::move(argument)});
    stored_calls_.push_back(&op);
    const bool is_layer = add_call(std::move(call), facts);
    if (is_layer && facts.name == "CONV2D" && values[operands[1]].sizes.size() == 4)
      values[operands[1]].original_order = {0, 3, 1, 2};
  }

  // If it is a constant of one integer.
  void make_literal(Argument& argument) const {
    if (argument.get_if<ValueName>() == nullptr) return;
    const PayloadValue& value = values[value_in(argument)];
    if (!value.constant || element_count(value.sizes) != 1) return;
    argument = {load_integer(decode(value_in(argument), value.constant->bytes).clone(), 0)};
  }

  Tensor decode(size_t index, const Bytes& stored) const override {
    const PayloadValue& value = values[index];
    if (value.packed_type.empty()) return GraphPayload::decode(index, stored);
    const int64_t bits = value.dtype == DType::Int8 ? 4 : 48;
    require(element_count(value.sizes) <= static_cast<int64_t>(stored.size()) * 8 / bits,
            "damaged: a constant of {} has only {} bytes", type_string(value), stored.size());
    Tensor tensor = Tensor::zeros(value.dtype, value.sizes);
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      uint64_t word = 0;
      std::memcpy(&word, stored.data() + i * bits / 8, (bits + 7) / 8);
      store(tensor, i, static_cast<int64_t>(word >> (i * bits % 8) << (64 - bits)) >> (64 - bits));
    }
    return tensor;
  }

  Bytes write(const Part& part) const override {
    flatbuffers::FlatBufferBuilder builder;
    const auto copied = [&](const flatbuffers::String* name) {
      return builder.CreateSharedString(text_of(name).data(), text_of(name).size());
    };
    const auto aligned = [&](const Bytes& data) {
      builder.ForceVectorAlignment(data.size(), 1, sizeof(uint64_t));
      return builder.CreateVector(reinterpret_cast<const uint8_t*>(data.data()), data.size());
    };
    std::vector<const fb::Operator*> ops;
    std::vector<flatbuffers::Offset<fb::Shape>> shapes;
    for (const size_t call : part.calls) {
      for (const flatbuffers::String* name : or_empty(stored_calls_[call]->inputs())) {
        const auto constant = constants_.find(text_of(name));
        if (constant == constants_.end() || std::ranges::count(ops, constant->second) > 0) continue;
        ops.push_back(constant->second);
        if (!stored_shapes_.contains(text_of(name))) continue;
        const fb::Shape& shape = *stored_shapes_.at(text_of(name));
        const auto data = aligned(bytes_of(shape.data(), bytes_));
        shapes.push_back(fb::CreateShape(builder, copied(name), shape.rank(), data));
      }
      ops.push_back(stored_calls_[call]);
    }
    const auto operators = table_list(builder, ops, [&](const fb::Operator* op) {
      const auto attributes = copy_attributes(builder, *op);
      const auto operands = table_list(builder, or_empty(op->inputs()), copied);
      return fb::CreateOperator(builder, op->op(), op->attribute_kind(), attributes, operands,
                                table_list(builder, or_empty(op->outputs()), copied));
    });
    const auto tensors = table_list(builder, part.sizes, [&](const auto& entry) {
      const fb::Tensor& tensor = *stored_tensors_.at(entry.first);
      const auto data = aligned(values[entry.first].constant.value_or(PayloadConstant()).bytes);
      const auto sizes = narrowed_vector<int32_t>(builder, entry.second);
      return fb::CreateTensor(builder, copied(tensor.name()), sizes, tensor.dtype(), data);
    });
    const auto name_of_value = [&](size_t value) {
      return copied(stored_tensors_.at(value)->name());
    };
    const auto part_inputs = table_list(builder, part.inputs, name_of_value);
    const auto part_outputs = table_list(builder, std::array{part.output}, name_of_value);
    const auto main = builder.CreateString("main");
    const std::vector blocks = {fb::CreateBlock(builder, main, operators, tensors, part_inputs,
                                                part_outputs, builder.CreateVector(shapes))};
    const std::vector regions = {fb::CreateRegion(builder, main, builder.CreateVector(blocks))};
    const fb::Version& own = *root_->version();
    const auto version = fb::CreateVersion(builder, own.major_number(), own.minor_number(),
                                           own.patch_number(), own.is_draft());
    builder.Finish(fb::CreateGraphDirect(builder, version, &regions), kIdentifier);
    return Bytes::copy_of(finished_text(builder));
  }

  Bytes blob_;
  Bytes bytes_;  // The same, aligned.
  const fb::Graph* root_ = nullptr;
  Copier copy_{bytes_};
  ExpansionLimit limit_ = ExpansionLimit::for_copies(bytes_.size(), "its arguments");
  std::map<std::string_view, Argument> named_;
  std::map<size_t, const fb::Tensor*> stored_tensors_;
  std::map<std::string_view, const fb::Shape*> stored_shapes_;
  std::map<std::string_view, const fb::Operator*> constants_;  // By the names of their results.
  std::vector<const fb::Operator*> stored_calls_;              // One for each of `calls_`.
};

}  // namespace

std::unique_ptr<const Payload> read_payload(const DelegateFormat& tosa, const Bytes& blob) {
  return reading_blob(tosa, [&] { return std::make_unique<TosaPayload>(tosa, blob); });
}

}  // namespace etlens::tosa
