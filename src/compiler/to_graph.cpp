#include <etlens/compiler/to_graph.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/elements.h>

namespace etlens::compiler {
namespace {

class GraphExporter {
 public:
  GraphExporter(const ir::Function& function, Graph& top) : function_(function), top_(top) {}

  Argument exported(const ir::Argument& argument) const {
    return match(
        argument.content, [&](ir::Id id) { return Argument{ValueName{function_[id].name}}; },
        [&](const ir::Argument::List& items) {
          Argument::List list;
          for (const ir::Argument& item : items) list.push_back(exported(item));
          return Argument{std::move(list)};
        },
        [](const auto& literal) { return Argument{literal}; });
  }

  Argument defined(ir::Id id) {
    const ir::ValueInfo& value = function_[id];
    const ir::Type& type = value.type;
    if (type.is_tensor()) {
      TensorType& declared = top_.tensor_types[value.name] = static_type(type.dtype, type.bounds);
      for (size_t dim = 0; dim < type.rank(); ++dim) {
        if (!type.sizes[dim].constant()) declared.sizes[dim].expression = type.sizes[dim].text();
      }
    } else {
      using enum ScalarType::Kind;
      const auto kind = type.dtype == DType::Int64 ? Int : type.dtype == DType::Bool ? Bool : Float;
      top_.scalar_types[value.name] = {kind, {type.largest_integer(), "?"}};
    }
    return exported(id);
  }

  void add_region(const ir::Region& region, Graph& graph) {
    for (const ir::Id id : region.parameters) graph.inputs.push_back(defined(id));
    graph.nodes.reserve(region.ops.size());
    for (const ir::Op& op : region.ops) {
      if (op.kind != ir::Op::Kind::Yield) graph.nodes.push_back(node_for(op));
    }
    for (const ir::Argument& output : region.outputs()) graph.outputs.push_back(exported(output));
  }

 private:
  Node node_for(const ir::Op& op) {
    Node node{.origin = op.origin ? *op.origin : Origin()};
    node.origin.debug_handle = ++last_handle_;
    if (op.op != nullptr) {
      node.op = op.op->graph_name();
      const Signature signature(op.op->signature);
      for (size_t i = 0; i < op.arguments.size(); ++i) {
        node.inputs.push_back(
            {std::string(signature.parameters[i].name), exported(op.arguments[i])});
      }
    } else {
      add_control_flow(op, node);
    }
    for (const ir::Id id : op.results) node.outputs.push_back(defined(id));
    node.op_type = node.op;
    node.name = op.results.empty() ? node.op : function_[op.result()].name;
    return node;
  }

  // PyTorch's order: a cond's test, the bodies, the other arguments, and a list of outer values.
  void add_control_flow(const ir::Op& op, Node& node) {
    using enum ir::Op::Kind;
    node.op = op.kind == Cond    ? "higher_order.cond"
              : op.kind == While ? "higher_order.while_loop"
              : op.kind == Scan  ? "higher_order.scan"
                                 : "higher_order.map_impl";
    if (op.kind == Cond) node.inputs.push_back({"", exported(op.arguments[0])});
    for (const ir::Region& region : op.regions) {
      Graph body;
      add_region(region, body);
      node.inputs.push_back({"", {std::make_shared<const Graph>(std::move(body))}});
    }
    for (size_t i = op.kind == Cond || op.kind == Map ? 1 : 0; i < op.arguments.size(); ++i) {
      node.inputs.push_back({"", exported(op.arguments[i])});
    }
    node.inputs.push_back({"", {Argument::List()}});
  }

  const ir::Function& function_;
  Graph& top_;
  int64_t last_handle_ = 0;
};

}  // namespace

std::vector<InputPort> input_ports(const ir::Function& function) {
  std::vector<InputPort> ports;
  NameSet targets;
  for (const ir::Argument& input : function.inputs) {
    const ir::Id* id = input.get_if<ir::Id>();
    const PortRole role = id != nullptr ? function[*id].role : PortRole();
    targets.insert(role.target);
    if (role.kind == PortRole::Kind::User || function[*id].state != nullptr ||
        function.is_used(*id)) {
      ports.push_back({input, role});
    }
  }
  for (const ir::Id id : function.ids()) {
    const ir::ValueInfo& value = function[id];
    if (!value.constant || value.role.kind != PortRole::Kind::User || value.users.empty()) continue;
    const std::string stem = value.weight_path.empty()
                                 ? format("{}_constant_{}", value.name, ports.size())
                                 : value.weight_path + "_folded";
    std::string target = stem;
    for (size_t number = ports.size(); targets.contains(target); ++number) {
      target = format("{}_{}", stem, number);
    }
    targets.insert(target);
    ports.push_back({id, {PortRole::Kind::Constant, std::move(target)}});
  }
  return ports;
}

Model to_graph(const ir::Function& function, const Model& source) {
  const ExportedGraph& before = source.exported;
  Model model{source.name,
              {{},
               {},
               function.output_roles,
               before.input_tree,
               before.output_tree,
               before.symbol_ranges,
               before.schema_version},
              {},
              source.sample_inputs,
              source.file_name,
              source.missing_example_reason};
  Graph& top = model.exported.graph;
  GraphExporter exporter(function, top);
  for (InputPort& port : input_ports(function)) {
    const ir::Id* id = port.value.get_if<ir::Id>();
    top.inputs.push_back(id != nullptr ? exporter.defined(*id) : exporter.exported(port.value));
    if (port.role.kind != PortRole::Kind::User) {
      model.weights.emplace(port.role.target, function[*id].stored());
    }
    model.exported.input_roles.push_back(std::move(port.role));
  }
  exporter.add_region(function.body(), top);
  return model;
}

}  // namespace etlens::compiler
