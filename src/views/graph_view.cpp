#include <set>

#include <etlens/core/error.h>
#include <etlens/core/suggestion.h>
#include <etlens/formats/pt2/pt2_reader.h>
#include <etlens/graph/argument_text.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/value_view.h>

namespace etlens {
namespace {

std::string typed_string(const Argument& argument, const Graph& graph) {
  if (const auto* items = argument.get_if<Argument::List>()) {
    return join(*items, ", ", [&](const Argument& item) { return typed_string(item, graph); });
  }
  const auto* value = argument.get_if<ValueName>();
  const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
  return to_string(argument) + (type != nullptr ? ": " + to_string(*type) : "");
}

std::string node_string(const Node& node, const Graph& graph) {
  constexpr size_t kWidestArgument = 200;  // A lowered module's whole payload is one string.
  const std::string results = typed_string({node.outputs}, graph);
  return format("{}{}{}({})", results, results.empty() ? "" : " = ", node.op,
                join(node.inputs, ", ", [](const Node::Input& input) {
                  return keep_start(printable(to_string(input.argument)), kWidestArgument);
                }));
}

std::vector<std::string> user_ports(const Graph& graph, const std::vector<Argument>& ports,
                                    const std::vector<PortRole>& roles) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (roles[i].is_returned()) texts.push_back(typed_string(ports[i], graph));
  }
  return texts;
}

void add_node_rows(Table& table, const Graph& graph, const std::string& indent) {
  for (const Node& node : graph.nodes) {
    const Origin& origin = node.origin;
    table.add({origin.debug_handle != 0 ? std::to_string(origin.debug_handle) : "",
               std::string(origin.module()), origin.source().location(),
               indent + node_string(node, graph)});
    for (const Graph* body : node.bodies()) {
      table.add({"", "", "", format("{}  body({}):", indent, typed_string({body->inputs}, *body))});
      add_node_rows(table, *body, indent + "    ");
    }
  }
}

std::vector<const Record::MethodEntry*> chosen_entries(const Record& record,
                                                       std::string_view method) {
  std::vector<const Record::MethodEntry*> entries;
  for (const Record::MethodEntry& entry : record.methods()) {
    if (method.empty() || entry.name == method) entries.push_back(&entry);
  }
  if (!entries.empty()) return entries;
  throw no_such_method(method, names_in(record.methods()), record.file_name());
}

std::vector<std::string> recorded_backends(const DebugMap& map) {
  std::set<std::string> names;
  for (const auto& entry : map.delegates) names.insert(entry.second.backend);
  return {names.begin(), names.end()};
}

// Both are extras, in pickles that may hold anything, so the graphs are shown without them.
struct RecordExamples {
  std::vector<Value> inputs;
  size_t test_cases = 0;
  std::string problem;

  RecordExamples(const Record& record, std::string_view method) {
    try {
      if (method == "forward" || record.methods().size() == 1) {
        inputs = record.representative_inputs().value_or(inputs);
      }
      test_cases = record.reference_outputs(method).size();
    } catch (const Error& error) {
      problem = error.cause();
    }
  }
};

// The programs of a .pt2, and the one that is shown.
struct ChosenExport {
  std::vector<std::string> names;
  std::string name;

  ChosenExport(const File& file, const std::string& wanted)
      : names(pt2_model_names(file)),
        name(wanted.empty() || names.size() == 1 ? names.front() : wanted) {
    if (std::ranges::find(names, name) == names.end()) {
      throw no_such_method(name, names, file.name);
    }
  }
};

void write_graph_fields(JsonWriter& json, const ExportedGraph& exported) {
  const Graph& graph = exported.graph;
  json.field("schema_version", exported.schema_version);
  json.field("inputs", user_ports(graph, graph.inputs, exported.input_roles));
  json.field("outputs", user_ports(graph, graph.outputs, exported.output_roles));
  std::vector<std::pair<const Node*, const Graph*>> nodes;
  std::set<std::string> operators;
  graph.for_each_node([&](const Node& node, const Graph& holder) {
    nodes.emplace_back(&node, &holder);
    operators.insert(node.op);
  });
  json.array("operators", operators, [&](const std::string& op) { json.value(op); });
  json.objects("nodes", nodes, [&](const auto& placed) {
    const Node& node = *placed.first;
    json.field("name", node.name);
    json.field("op", node.op);
    json.field("debug_handle", node.origin.debug_handle);
    json.field("in_body", placed.second != &graph);
    json.field("module", node.origin.module());
    json.text_or_null("source", node.origin.source().location());
    json.field("text", node_string(node, *placed.second));
  });
}

}  // namespace

std::string graph_text(const ExportedGraph& exported, const Terminal& terminal) {
  const Graph& graph = exported.graph;
  const auto range_string = [](const auto& entry) {
    const auto bound = [](const auto& end) { return end ? std::to_string(*end) : "unbounded"; };
    return format("{} in [{}, {}]", entry.first, bound(entry.second.min), bound(entry.second.max));
  };
  using enum Column::Kind;
  Table table{{{"handle", Number}, {"module", Path}, {"source", Path}, {"node"}}};
  add_node_rows(table, graph, "");
  return fact_line("inputs", join(user_ports(graph, graph.inputs, exported.input_roles))) +
         fact_line("outputs", join(user_ports(graph, graph.outputs, exported.output_roles))) +
         fact_line("symbols", join(exported.symbol_ranges, ", ", range_string)) +
         fact_line("schema", exported.schema_version) + "\n" +
         to_text(table, terminal.without_width());
}

std::string export_text(const File& file, const std::string& name, const Terminal& terminal) {
  const ChosenExport chosen(file, name);
  const std::string list =
      format("{} ({} is shown; choose with --method)", join(chosen.names), chosen.name);
  return fact_line("models", chosen.names.size() > 1 ? list : "") +
         graph_text(read_pt2_graph(file, chosen.name), terminal);
}

void write_export_fields(JsonWriter& json, const File& file, const std::string& name) {
  const ChosenExport chosen(file, name);
  json.field("models", chosen.names);
  json.field("model", chosen.name);
  write_graph_fields(json, read_pt2_graph(file, chosen.name));
}

std::string record_text(const Record& record, std::string_view method, const Terminal& terminal) {
  std::string text = fact_line("graphs", join(record.graph_names()));
  for (const Record::MethodEntry* entry : chosen_entries(record, method)) {
    const RecordExamples examples(record, entry->name);
    text += "\n" + terminal.bold("method " + printable(entry->name)) + "\n" +
            fact_line("weights", byte_size(record.weight_bytes(entry->graph_name))) +
            fact_line("backends", join(recorded_backends(entry->debug_map))) +
            fact_line("example", join(examples.inputs, "; ", value_summary)) +
            fact_line("references",
                      examples.test_cases > 0 ? counted(examples.test_cases, "test case") : "") +
            fact_line("unreadable", examples.problem) +
            graph_text(record.graph(entry->graph_name), terminal);
  }
  return text;
}

void write_record_fields(JsonWriter& json, const Record& record, std::string_view method) {
  json.field("graphs", record.graph_names());
  json.objects("methods", chosen_entries(record, method), [&](const Record::MethodEntry* entry) {
    const RecordExamples examples(record, entry->name);
    json.field("name", entry->name);
    json.field("backends", recorded_backends(entry->debug_map));
    json.objects("representative_inputs", examples.inputs,
                 [&](const Value& value) { write_value_fields(json, value); });
    json.field("reference_test_cases", examples.test_cases);
    if (!examples.problem.empty()) json.field("unreadable", examples.problem);
    write_graph_fields(json, record.graph(entry->graph_name));
  });
}

}  // namespace etlens
