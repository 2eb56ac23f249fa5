#include <array>
#include <set>

#include <etlens/program/operands.h>
#include <etlens/views/listing.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/program_view.h>

namespace etlens {
namespace {

std::string layer_text(const Payload& payload, const PayloadLayer& layer) {
  const auto operand = [&](std::optional<size_t> input) -> std::string {
    if (!input) return "None";
    const PayloadValue& value = payload.values[*input];
    return value.constant ? "const " + type_string(value) : format("v{}", *input);
  };
  return format("v{}: {} = {}({}){}", layer.output, type_string(payload.values[layer.output]),
                layer.kind->name, join(layer.inputs, ", ", operand),
                layer.clamp ? format(" in [{}, {}]", layer.clamp->first, layer.clamp->second) : "");
}

const Node* main_node_of(const LinkedLayer& linked) {
  return linked.nodes.empty() ? nullptr : linked.nodes.front().node;
}

std::string payload_text(size_t instruction, const ShownCall& call, const Terminal& terminal) {
  const std::string title = "\n" + terminal.bold(format("inside instruction {}", instruction));
  if (!call.payload) return format("{}: {}\n", title, printable(call.problem->what()));

  const Payload& payload = *call.payload;
  const auto port = [&](std::optional<size_t> value) {
    return value ? format("v{}: {}", *value, type_string(payload.values[*value])) : "unused";
  };
  using enum Column::Kind;
  Table table{{{"#", Number}, {"module", Path}, {"source", Path}, {"node"}}};
  for (size_t i = 0; i < payload.layers.size(); ++i) {
    const Node* node = main_node_of(call.linked[i]);
    table.rows.push_back(
        {{std::to_string(i), node != nullptr ? std::string(node->origin.module()) : "",
          node != nullptr ? node->origin.source().location() : "",
          layer_text(payload, payload.layers[i])},
         /*is_dim=*/!payload.layers[i].debug_handle});
  }
  return format("{}: ({}) -> ({})\n{}", title, join(payload.inputs, ", ", port),
                join(payload.outputs, ", ", port), to_text(table, terminal.without_width()));
}

// `nodes`, or else `problem`.
void write_payload_fields(JsonWriter& json, const ShownCall& call) {
  if (!call.payload) return json.field("problem", call.problem->what());
  const Payload& payload = *call.payload;
  json.objects("nodes", payload.layers, [&](const PayloadLayer& layer) {
    const LinkedLayer& linked = call.linked[&layer - payload.layers.data()];
    const Node* node = main_node_of(linked);
    json.field("kind", layer.kind->name);
    json.field("text", layer_text(payload, layer));
    json.field("shape", payload.values[layer.output].sizes);
    json.field("debug_handle", layer.debug_handle);
    json.array("graph_nodes", linked.is_inserted ? std::vector<PlacedNode>() : linked.nodes,
               [&](const PlacedNode& placed) { json.value(placed.node->name); });
    json.field("module", node != nullptr ? std::optional(node->origin.module()) : std::nullopt);
    json.text_or_null("source", node != nullptr ? node->origin.source().location() : "");
  });
}

std::vector<std::string> operator_names(const Method& method) {
  std::vector<std::string> names;
  names.reserve(method.operators.size());
  for (const OperatorName& op : method.operators) names.push_back(op.full());
  return names;
}

std::vector<std::string> backend_names(const Method& method) {
  std::set<std::string> names;
  for (const Delegate& delegate : method.delegates) names.insert(delegate.backend);
  return {names.begin(), names.end()};
}

// Each value that an instruction names, once, with lists of tensors opened.
std::vector<ValueId> distinct_values_of(const Method& method, const Instruction& instruction) {
  using Ids = std::vector<ValueId>;
  Ids ids;
  std::set<ValueId> seen = {-1};
  for (const ValueId id : values_named_by(instruction)) {
    const auto* list = std::get_if<TensorList>(&method.values[id]);
    for (const ValueId item : list != nullptr ? list->items : Ids{id}) {
      if (seen.insert(item).second) ids.push_back(item);
    }
  }
  return ids;
}

std::string ports_string(const Listing& listing, std::span<const ValueId> ids,
                         const std::optional<TreeSpec>& tree, bool is_call) {
  const auto leaf = [&](size_t index) { return listing.definition(ids[index]); };
  if (!tree || tree->leaf_count() != ids.size()) {
    return format("({})", join(ids, ", ", [&](ValueId id) { return listing.definition(id); }));
  }
  return is_call ? call_string(*tree, leaf) : to_string(*tree, leaf);
}

std::string inputs_string(const Method& method, const Listing& listing) {
  return ports_string(listing, method.inputs, method.input_tree, /*is_call=*/true);
}

std::string outputs_string(const Method& method, const Listing& listing) {
  return ports_string(listing, method.user_outputs(), method.output_tree, /*is_call=*/false);
}

std::string arenas_string(const Method& method) {
  std::string text = format("{} bytes", with_commas(static_cast<int64_t>(method.arena_bytes())));
  if (method.arena_sizes.size() <= 2) return text;
  return text + format(" ({})", join(std::span(method.arena_sizes).subspan(1), " + "));
}

std::string method_text(const Method& method, const MethodAttribution& attribution,
                        bool with_memory, const Terminal& terminal) {
  const Listing listing(method, with_memory);
  std::string text = terminal.bold("method " + printable(method.name)) + "\n";
  text += fact_line("inputs", inputs_string(method, listing));
  text += fact_line("outputs", outputs_string(method, listing));
  text += fact_line(
      "mutates",
      join(std::span(method.outputs).first(method.outputs.size() - method.user_outputs().size()),
           ", ", [&](ValueId id) { return listing.definition(id); }));
  text += fact_line("arena", arenas_string(method));
  text += fact_line("operators", join(operator_names(method)));
  text += fact_line("backends", join(backend_names(method)));

  using enum Column::Kind;
  Table table{{{"#", Number}, {"module", Path}, {"source", Path}, {"instruction"}}};
  for (size_t i = 0; i < method.instructions.size(); ++i) {
    const Attribution& origin = attribution.instructions[i];
    table.add({std::to_string(i), origin.module.value_or(""), origin.source.location(),
               listing.instruction(i)});
  }
  if (!table.rows.empty()) text += "\n" + to_text(table, terminal.without_width());
  return text;
}

std::string instruction_details(const Method& method, size_t index, const Attribution& origin,
                                const Terminal& terminal) {
  const Listing listing(method, /*with_memory=*/false);
  std::string text = terminal.bold(printable(format("{}, instruction {}", method.name, index))) +
                     "\n" + printable(listing.instruction(index)) + "\n";
  if (origin.node != nullptr) text += format("  node    {}\n", printable(origin.node->name));
  if (!origin.module.value_or("").empty()) {
    text += format("  module  {}\n", printable(*origin.module));
  }
  if (!origin.source.file.empty()) {
    text +=
        format("  source  {}\n", printable(origin.source.location() + "  " + origin.source.text));
  }
  using enum Column::Kind;
  Table table{{{"value"}, {"role"}, {"bytes", Number}, {"arena+offset"}, {"name"}}};
  for (const ValueId id : distinct_values_of(method, method.instructions[index])) {
    if (const TensorSpec* tensor = method.tensor(id)) {
      table.add({listing.definition(id), listing.role(id), std::to_string(tensor->nbytes()),
                 tensor->placement ? placement_string(*tensor->placement) : "", tensor->name});
    } else {
      table.add({listing.definition(id), listing.role(id)});
    }
  }
  return text + "\n" + to_text(table, terminal);
}

void write_value_spec(JsonWriter& json, const Method& method, const Listing& listing, ValueId id) {
  constexpr std::array kKinds = {"none",   "bool",     "int",        "float",     "string",
                                 "tensor", "int_list", "float_list", "bool_list", "tensor_list"};
  json.field("value", id);
  json.field("kind", kKinds[method.values[id].index()]);
  const TensorSpec* tensor = method.tensor(id);
  if (tensor == nullptr) return json.field("text", listing.use(id));
  json.field("dtype", name_of(tensor->dtype));
  json.field("shape", tensor->sizes);
  json.field("dim_order", tensor->dim_order);
  json.field("dynamic", tensor->dynamism != Dynamism::Static);
  json.field("constant", tensor->is_constant());
  json.field("bytes", tensor->nbytes());
  if (!tensor->name.empty()) json.field("name", tensor->name);
  if (!tensor->placement) return;
  json.field("memory_id", tensor->placement->arena);
  json.field("offset", tensor->placement->offset);
}

void write_method(JsonWriter& json, const ShownProgram& program, const ShownMethod& shown,
                  bool with_memory) {
  const Method& method = *shown.method;
  const Listing listing(method, with_memory);
  const auto write_value = [&](ValueId id) { write_value_spec(json, method, listing, id); };
  json.field("name", method.name);
  json.objects("inputs", method.inputs, write_value);
  json.objects("outputs", method.user_outputs(), write_value);
  json.field("input_structure", inputs_string(method, listing));
  json.field("output_structure", outputs_string(method, listing));
  json.field("operators", operator_names(method));
  json.field("backends", backend_names(method));
  json.field("arena_bytes", method.arena_bytes());

  std::vector<size_t> indices;
  for (size_t i = 0; i < method.instructions.size(); ++i) {
    if (program.instruction.value_or(i) == i) indices.push_back(i);
  }
  json.objects("instructions", indices, [&](size_t index) {
    constexpr std::array kKinds = {"kernel", "delegate", "move", "jump", "free"};
    const Instruction& instruction = method.instructions[index];
    const Attribution& origin = shown.attribution.instructions[index];
    json.field("index", index);
    json.field("kind", kKinds[instruction.index()]);
    if (const auto* call = std::get_if<KernelCall>(&instruction)) {
      json.field("op", method.operators[call->op].full());
    }
    if (!origin.backend.empty()) json.field("backend", origin.backend);
    json.field("text", listing.instruction(index));
    if (program.has_record) {
      json.text_or_null("node", origin.node != nullptr ? origin.node->name : "");
      json.field("module", origin.module);
      json.text_or_null("source", origin.source.location());
    }
    if (shown.calls.contains(index)) write_payload_fields(json, shown.calls.at(index));
    if (with_memory || program.instruction) {
      json.objects("values", distinct_values_of(method, instruction), write_value);
    }
  });
}

}  // namespace

std::string program_text(const ShownProgram& program, bool with_memory, const Terminal& terminal) {
  return join(program.methods, "\n", [&](const ShownMethod& shown) {
    std::string text =
        program.instruction
            ? instruction_details(*shown.method, *program.instruction,
                                  shown.attribution.instructions[*program.instruction], terminal)
            : method_text(*shown.method, shown.attribution, with_memory, terminal);
    for (const auto& [index, call] : shown.calls) text += payload_text(index, call, terminal);
    return text;
  });
}

void write_program_fields(JsonWriter& json, const ShownProgram& program, bool with_memory) {
  json.objects("methods", program.methods,
               [&](const ShownMethod& shown) { write_method(json, program, shown, with_memory); });
}

}  // namespace etlens
