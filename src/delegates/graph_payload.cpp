#include <mutex>
#include <set>

#include <etlens/compiler/decompose/rules.h>
#include <etlens/compiler/nodes.h>
#include <etlens/core/op_name.h>
#include <etlens/core/text.h>
#include <etlens/delegates/graph_payload.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

bool can_lower(const std::string& op, const compiler::Rules* own) {
  if ((own != nullptr && own->find(op) != nullptr) ||
      compiler::Rules::built_in().find(op) != nullptr) {
    return true;
  }
  // One that changes an argument keeps state between calls.
  const Operator* entry = OperatorTable::built_in().resolve(op);
  return entry != nullptr && Signature(entry->signature).mutated().empty();
}

std::vector<Argument> arguments_of(const Node& call) {
  std::vector<Argument> arguments;
  arguments.reserve(call.inputs.size());
  for (const Node::Input& input : call.inputs) arguments.push_back(input.argument);
  return arguments;
}

// Writes the graph, in which a value goes by the name of the last node that gave it.
class CallImporter {
 public:
  void add_input(const std::string& name, const Tensor& tensor, PortRole role) {
    graph().inputs.push_back({ValueName{name}});
    graph().tensor_types[name] = static_type(tensor.dtype, tensor.sizes);
    if (role.kind == PortRole::Kind::Constant) model_.weights[name] = tensor;
    model_.exported.input_roles.push_back(std::move(role));
  }

  void add_literal_input(const std::string& name, int64_t number) {
    graph().inputs.push_back(current_[name] = {number});
    model_.exported.input_roles.emplace_back();
  }

  void add_call(Node call) {
    for (Node::Input& input : call.inputs) input.argument = resolved(input.argument);
    call.name = format("call_{}", graph().nodes.size());
    graph().nodes.push_back(std::move(call));
  }

  // Applies one more operator to a result of the last call.
  void follow(const std::string& name, std::string_view op, Argument setting) {
    const Argument result{ValueName{format("{}_{}", name, graph().nodes.size())}};
    add_call({.op = OpName(op).in_graph(),
              .inputs = {{"", {ValueName{name}}}, {"", std::move(setting)}},
              .outputs = {result},
              .origin = graph().nodes.back().origin});
    current_[name] = result;
  }

  void add_output(const Argument& output) {
    graph().outputs.push_back(resolved(output));
    model_.exported.output_roles.emplace_back();
  }

  Model finish() && { return std::move(model_); }

 private:
  Graph& graph() { return model_.exported.graph; }

  Argument resolved(Argument argument) const {
    if (auto* items = std::get_if<Argument::List>(&argument.content)) {
      for (Argument& item : *items) item = resolved(item);
    }
    const auto* value = argument.get_if<ValueName>();
    return value != nullptr && current_.contains(value->name) ? current_.at(value->name) : argument;
  }

  Model model_;
  std::map<std::string, Argument> current_;
};

LayerKind::Role role_of_operator(std::string_view name) {
  const Traits& traits = traits_of(name);
  if (name == "linear") return LayerKind::Linear;
  if (name == "convolution") return LayerKind::Convolution;
  if (name == "cat") return LayerKind::Concatenation;
  if (name == "relu" || name == "hardtanh" || name == "clamp") return LayerKind::Clamp;
  if (traits.is(Family::Product)) return LayerKind::MatrixProduct;
  if (traits.is(Family::Cast, Family::Quantize, Family::Dequantize)) return LayerKind::Conversion;
  return traits.only_moves_data() && !traits.is(Family::Gather) ? LayerKind::Move
                                                                : LayerKind::Other;
}

// A kind lasts as long as the process, as those of a table do.
const LayerKind* kind_of_operator(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, LayerKind, std::less<>> kinds;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = kinds.try_emplace(std::string(name));
  if (is_new) entry->second = {entry->first, entry->first, role_of_operator(name)};
  if (is_new && name == "linear") entry->second.ops = "linear addmm mm";
  return &entry->second;
}

DelegateFacts with_aten_kinds(DelegateFacts facts) {
  for (const char* name : {"linear", "convolution"}) facts.kinds.push_back(kind_of_operator(name));
  facts.can_run = facts.spells_out_keys = facts.lacks_debug_handles = true;
  return facts;
}

}  // namespace

GraphPayload::GraphPayload(const DelegateFormat& its_format, const compiler::Rules* its_rules)
    : Payload(its_format) {
  is_specialized = true;
  rules = its_rules;
}

Argument GraphPayload::add_tensor(PayloadValue value) {
  element_count(value.sizes);  // Throws if no memory could hold it.
  value.is_converted = true;
  if (value.dtype == DType::Int8 || value.dtype == DType::UInt8)
    value.quantized = Quantized::Statically;
  values.push_back(std::move(value));
  return reference_to(values.size() - 1);
}

Argument GraphPayload::add_number() {
  return add_tensor({.type_name = "int", .dtype = DType::Int64, .is_number = true});
}

Argument GraphPayload::reference_to(size_t value) { return {ValueName{format("v{}", value)}}; }

size_t GraphPayload::value_in(const Argument& reference) {
  const auto* value = reference.get_if<ValueName>();
  require(value != nullptr, "damaged: a literal stands where a value should");
  return parse_integer(std::string_view(value->name).substr(1)).value();
}

std::vector<size_t> GraphPayload::values_in(std::span<const Argument> arguments) {
  std::vector<size_t> found;
  for (const std::string_view name : value_names(arguments))
    found.push_back(parse_integer(name.substr(1)).value());
  return found;
}

bool GraphPayload::add_call(Node call, const LayerKind& kind, std::array<size_t, 3> positions) {
  if (obstacle.empty() && !can_lower(call.op, rules))
    obstacle = format("it has {}, for which etlens has no rule", kind.name);
  const std::vector<size_t> results = values_in(call.outputs);
  const bool is_layer = !results.empty() && !values[results[0]].is_number;
  if (is_layer) {
    PayloadLayer layer{.kind = &kind,
                       .output = results[0],
                       .further_outputs = {results.begin() + 1, results.end()}};
    std::vector<Argument> rest = arguments_of(call);
    for (size_t i = 0; kind.has_filter() && i < positions.size(); ++i) {
      const bool is_given = positions[i] < rest.size() && rest[positions[i]].get_if<ValueName>();
      require(is_given || i == 2, "damaged: a {} lacks its input or its filter", kind.name);
      layer.inputs.emplace_back();
      if (is_given) layer.inputs.back() = value_in(std::exchange(rest[positions[i]], {}));
    }
    for (const size_t value : values_in(rest)) {
      if (!values[value].is_number) layer.inputs.emplace_back(value);
    }
    call.origin.layer = layers.size();
    layers.push_back(std::move(layer));
    call_of_layer_.push_back(calls_.size());
  }
  calls_.push_back(std::move(call));
  return is_layer;
}

void GraphPayload::finish() {
  require(!outputs.empty(), "damaged: it has no output");
  if (!obstacle.empty()) return;  // What etlens cannot run may follow other rules.
  std::set<size_t> given;
  const auto give = [&](size_t value) {
    require(!values[value].constant && given.insert(value).second,
            "damaged: value {} is given twice", value);
  };
  const auto take = [&](size_t value) {
    require(values[value].constant || given.contains(value),
            "damaged: it reads value {} before anything gives it", value);
  };
  for (const std::optional<size_t> input : inputs) give(input.value());
  for (const Node& call : calls_) {
    std::ranges::for_each(values_in(arguments_of(call)), take);
    std::ranges::for_each(values_in(call.outputs), give);
  }
  std::ranges::for_each(outputs, take);
}

Tensor GraphPayload::decode(size_t value, const Bytes& stored) const {
  const Dims& sizes = values[value].sizes;
  return Tensor::view(values[value].dtype, sizes, contiguous_strides(sizes), stored);
}

Model GraphPayload::graph_for(const NamedData& named_data, std::span<const Value> call_inputs,
                              bool keeps_layers) const {
  const auto name_of_value = [](size_t value) { return compiler::name_in(reference_to(value)); };
  CallImporter importer;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = name_of_value(inputs[i].value());
    if (const auto* tensor = std::get_if<Tensor>(&call_inputs[i])) {
      importer.add_input(name, *tensor, {});
    } else {
      importer.add_literal_input(name, std::get<int64_t>(call_inputs[i]));
    }
  }
  for (size_t value = 0; value < values.size(); ++value) {
    if (!values[value].constant) continue;
    const std::string name = name_of_value(value);
    importer.add_input(name, decode(value, values[value].constant->contents(named_data)),
                       {PortRole::Kind::Constant, name});
  }
  for (const Node& call : calls_) {
    importer.add_call(call);
    const std::vector<size_t> results = values_in(call.outputs);
    for (const size_t result : results) {
      if (!values[result].is_number)
        importer.follow(name_of_value(result), "to.dtype", {values[result].dtype});
    }
    if (!keeps_layers || !call.origin.layer) continue;
    // The layer then ends in an instruction that gives its value, even if that is only a copy.
    importer.follow(name_of_value(results[0]), "permute_copy",
                    compiler::integer_list(identity_order(values[results[0]].sizes.size())));
  }
  for (const size_t output : outputs) importer.add_output(reference_to(output));
  return std::move(importer).finish();
}

LayerConstant GraphPayload::constant_of(size_t layer, size_t position,
                                        const NamedData& named_data) const {
  const size_t value = layers[layer].inputs[position].value();
  const DType dtype = values[value].dtype;
  return {.real = decode(value, values[value].constant.value().contents(named_data)),
          .precision = is_floating(dtype) ? dtype : DType::Float32};
}

std::optional<ExtractedLayer> GraphPayload::extract_layers(
    std::span<const size_t> chosen, const std::function<Tensor(size_t)>& tensor_of) const {
  Part part{.output = layers[chosen.back()].output};
  std::vector<Tensor> arguments;
  // Only a layer's first result can be had, so the layer that gives another one comes along.
  std::map<size_t, size_t> further;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const size_t value : layers[layer].further_outputs) further[value] = layer;
  }
  std::set<size_t> kept(chosen.begin(), chosen.end());
  for (size_t layer = chosen.back() + 1; layer-- > 0;) {
    for (const std::optional<size_t> value : layers[layer].inputs) {
      if (kept.contains(layer) && value && further.contains(*value))
        kept.insert(further.at(*value));
    }
  }
  for (const size_t layer : kept) {
    const Node& call = calls_[part.calls.emplace_back(call_of_layer_[layer])];
    for (const size_t value : values_in(arguments_of(call))) {
      if (part.sizes.contains(value)) continue;
      if (values[value].is_number) return std::nullopt;
      part.sizes[value] = values[value].sizes;
      if (values[value].constant) continue;
      part.inputs.push_back(value);
      part.sizes[value] = arguments.emplace_back(tensor_of(value)).sizes;
    }
    for (const size_t value : values_in(call.outputs))
      part.sizes[value] = further.contains(value) ? values[value].sizes : tensor_of(value).sizes;
  }
  arguments.push_back(tensor_of(part.output));
  return ExtractedLayer{write(part), std::move(arguments)};
}

AtenFormat::AtenFormat(DelegateFacts its_facts)
    : DelegateFormat(with_aten_kinds(std::move(its_facts))) {}

const LayerKind* AtenFormat::kind_named(std::string_view name) const {
  const LayerKind* fused = DelegateFormat::kind_named(name);
  return fused != nullptr ? fused : kind_of_operator(name);
}

}  // namespace etlens
