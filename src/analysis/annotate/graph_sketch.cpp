#include <set>

#include <etlens/analysis/annotate/sketch.h>
#include <etlens/analysis/join/graph_layers.h>
#include <etlens/core/name_map.h>
#include <etlens/graph/argument_text.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

using Frames = std::span<const ModuleFrame>;
using NodeKind = OverviewNode::Kind;

size_t shared_frames(Frames a, Frames b) {
  const auto is_same = [](const ModuleFrame& x, const ModuleFrame& y) { return x.key == y.key; };
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end(), is_same).first - a.begin();
}

void flatten_arguments(const Argument& argument, std::vector<const Argument*>& leaves) {
  if (const auto* items = argument.get_if<Argument::List>()) {
    for (const Argument& item : *items) flatten_arguments(item, leaves);
  } else if (argument.get_if<Argument::Body>() == nullptr) {
    leaves.push_back(&argument);
  }
}

std::string body_label(const Node& node, size_t index) {
  const std::string_view kind = OpName(node.op).base;
  if (kind == "cond") return index == 0 ? "if true" : "if false";
  if (kind == "while_loop") return index == 0 ? "loop test" : "loop body";
  return kind == "map_impl" ? "map body" : format("{} body", kind);
}

class GraphSketcher {
 public:
  GraphSketcher(const ExportedGraph& exported, const NodeSites* sites)
      : exported_(exported), sites_(sites) {}

  Sketch run() && {
    const Graph& graph = exported_.graph;
    Scope top{&graph};
    const std::set<std::string_view> state = exported_.changed_buffers();
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const auto* input = graph.inputs[i].get_if<ValueName>();
      const PortRole& role = exported_.input_roles[i];
      if (input == nullptr) continue;
      if (role.kind == PortRole::Kind::User || state.contains(role.target)) {
        add_input(input->name, role.kind == PortRole::Kind::User ? "input" : "state", top);
      } else {
        top.weights[input->name] = format("{}: {}", role.target, result_of(input->name, top).type);
      }
    }
    add_nodes(top);
    size_t user_outputs = 0;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const PortRole& role = exported_.output_roles[i];
      add_output(graph.outputs[i],
                 role.is_returned() ? format("output {}", user_outputs++) : "new " + role.target,
                 top);
    }
    return std::move(sketch_);
  }

 private:
  struct Scope {
    const Graph* graph = nullptr;
    Scope* outer = nullptr;
    std::optional<size_t> body;
    Frames frames;  // The modules that the body itself lies in.
    NameViewMap<NodeEdge> sources;
    NameViewMap<std::string> weights;  // As they are shown.
  };

  static const TensorType* type_in(std::string_view name, const Scope& scope) {
    const TensorType* type = scope.graph->type_of(name);
    return type != nullptr || scope.outer == nullptr ? type : type_in(name, *scope.outer);
  }

  static NodeResult result_of(std::string_view name, const Scope& scope) {
    const TensorType* type = type_in(name, scope);
    if (type == nullptr) return {std::string(name), "scalar"};
    uint64_t bytes = size_of(type->dtype);
    for (const SymbolicSize& size : type->sizes) {
      bytes *= static_cast<uint64_t>(std::max<int64_t>(size.value.value_or(0), 0));
    }
    return {std::string(name), to_string(*type), bytes};
  }

  static const std::string* weight_named(std::string_view name, const Scope& scope) {
    if (const auto found = scope.weights.find(name); found != scope.weights.end()) {
      return &found->second;
    }
    return scope.outer == nullptr || scope.sources.contains(name)
               ? nullptr
               : weight_named(name, *scope.outer);
  }

  // A value from around a body gets an input of that body, when it is first used.
  std::optional<NodeEdge> source_of(std::string_view name, Scope& scope) {
    if (const auto found = scope.sources.find(name); found != scope.sources.end()) {
      return found->second;
    }
    if (scope.outer == nullptr || scope.weights.contains(name)) return std::nullopt;
    const std::optional<NodeEdge> outer = source_of(name, *scope.outer);
    if (!outer) return std::nullopt;
    add_input(name, "input", scope, outer);
    return scope.sources.at(name);
  }

  size_t add(OverviewNode node, const Scope& scope) {
    node.name = unique(node.name, node_names_);
    node.body = scope.body;
    if (!node.group) node.group = scope.body;
    sketch_.method.nodes.push_back(std::move(node));
    return sketch_.method.nodes.size() - 1;
  }

  static std::string unique(const std::string& name, NameMap<size_t>& uses) {
    const size_t count = ++uses[name];
    return count == 1 ? name : unique(format("{} ({})", name, count), uses);
  }

  void add_input(std::string_view name, std::string op, Scope& scope,
                 const std::optional<NodeEdge>& outer = {}) {
    OverviewNode node{NodeKind::Input, std::string(name), std::move(op)};
    node.results.push_back(result_of(name, scope));
    if (outer) node.inputs.push_back(*outer);
    scope.sources[name] = {add(std::move(node), scope)};
  }

  size_t add_output(const Argument& output, std::string name, Scope& scope) {
    OverviewNode node{NodeKind::Output, std::move(name), "output"};
    add_argument(node, "value", output, scope);
    if (const auto* value = output.get_if<ValueName>(); value != nullptr && scope.body) {
      node.results.push_back(result_of(value->name, scope));
    }
    return add(std::move(node), scope);
  }

  void add_argument(OverviewNode& node, const std::string& port, const Argument& argument,
                    Scope& scope) {
    constexpr size_t kLongestText = 300;  // A lowered module's whole payload is one string.
    std::string text = to_string(argument, [&](const std::string& name) {
      const std::string* weight = weight_named(name, scope);
      return weight != nullptr ? *weight : name;
    });
    if (text.size() > kLongestText) text.replace(kLongestText, text.size(), "...");
    node.arguments.emplace_back(port, std::move(text));
    for (const std::string_view name : value_names({&argument, 1})) {
      if (const std::optional<NodeEdge> source = source_of(name, scope)) {
        node.inputs.push_back({source->node, source->result, port});
      }
    }
  }

  void add_nodes(Scope& scope) {
    std::set<std::string_view> weights;
    for (const auto& entry : scope.weights) weights.insert(entry.first);
    const GraphLayers layers(*scope.graph, std::move(weights));
    std::vector<std::pair<const Node*, const Node*>> conversions;  // And what each is drawn with.
    for (const Node& node : scope.graph->nodes) {
      const std::vector<std::string_view> results = value_names(node.outputs);
      if (results.empty()) continue;  // It only asserts something.
      const Node* served = drawn_with(node, layers);
      if (served != nullptr) conversions.emplace_back(&node, served);
      OverviewNode made{.kind = node.bodies().empty() ? NodeKind::Operator : NodeKind::ControlFlow,
                        .name = node.name,
                        .op = node.op,
                        .group = served != nullptr ? std::nullopt : group_of(node, scope),
                        .module = std::string(layers.module_of(node)),
                        .source = node.origin.source(),
                        .debug_handle = node.origin.debug_handle,
                        .undelegated_reason = node.origin.undelegated_reason};
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Node::Input& input = node.inputs[i];
        if (input.argument.get_if<Argument::Body>() != nullptr) continue;
        add_argument(made, input.name.empty() ? std::to_string(i) : input.name, input.argument,
                     scope);
      }
      for (const Graph* body : node.bodies()) add_body(node, *body, made, scope);
      for (const std::string_view name : results) made.results.push_back(result_of(name, scope));
      add_work(made, node, scope);
      add_quantization(made, node, layers);
      const NodeSite* site = sites_ != nullptr ? sites_->site_of(&node) : nullptr;
      if (site != nullptr) made.instruction = site->instruction;
      if (const DelegateUnit* unit = unit_of(node)) made.backend = backend_label(*unit);

      const size_t index = sketch_.nodes[&node] = add(std::move(made), scope);
      if (site != nullptr && unit_of(node) == nullptr) sketch_.node_at[site->instruction] = index;
      for (size_t i = 0; i < results.size(); ++i) scope.sources[results[i]] = {index, i};
    }
    for (const auto& [node, served] : conversions)
      attach(sketch_.nodes.at(node), sketch_.nodes.at(served));
  }

  // Null if the node has a box of its own, as in a delegate call that does nothing but convert.
  const Node* drawn_with(const Node& node, const GraphLayers& layers) const {
    const Node* served = layers.served_by(node);
    if (served == nullptr || value_names(served->outputs).empty()) return nullptr;
    const DelegateUnit* unit = unit_of(node);
    const auto converts = [&](const PlacedNode& each) { return layers.is_conversion(*each.node); };
    return unit != nullptr && std::ranges::all_of(unit->nodes, converts) ? nullptr : served;
  }

  static void add_quantization(OverviewNode& made, const Node& node, const GraphLayers& layers) {
    if (traits_of(node.op).is(Family::Quantize, Family::Dequantize)) {
      made.quantization = to_string(layers.quantization_at(node));
    }
    const WeightedLayer* layer = layers.layer_at(&node);
    if (layer != nullptr && layer->quantization)
      made.weight_quantization = to_string(*layer->quantization);
  }

  // A conversion joins the group of the node that it serves, but never enters or leaves a
  // partition.
  void attach(size_t index, size_t served_index) {
    OverviewNode& node = sketch_.method.nodes[index];
    OverviewNode& served = sketch_.method.nodes[served_index];
    node.drawn_with = served_index;
    served.conversions.push_back(index);
    const auto partition_of = [&](const OverviewNode& each) {
      return each.backend.empty() ? std::nullopt : sketch_.partition_for(each.instruction.value());
    };
    const std::optional<size_t> own = partition_of(node);
    const std::optional<size_t> other = partition_of(served);
    if (own == other) {
      node.group = served.group;
    } else {
      node.group = own ? own : sketch_.method.groups[other.value()].parent;
    }
  }

  static void add_work(OverviewNode& made, const Node& node, const Scope& scope) {
    std::vector<Dims> operands;
    bool is_fixed = true;
    for (const std::string_view name : operand_names(node)) {
      made.operand_bytes += result_of(name, scope).bytes;
      if (const TensorType* type = type_in(name, scope)) {
        operands.push_back(largest_sizes(*type));
        is_fixed &= is_static(*type);
      }
    }
    const TensorType* type = type_in(made.results.front().name, scope);
    if (type != nullptr && is_fixed && is_static(*type)) {
      made.flops = traits_of(node.op).count_flops(operands, largest_sizes(*type));
    }
  }

  // Whatever the operator, its last arguments are the body's inputs.
  void add_body(const Node& node, const Graph& body, OverviewNode& owner, Scope& scope) {
    const size_t group = add_group(
        {NodeGroup::Kind::Body, body_label(node, owner.bodies.size()), {}, node.op, owner.group});
    owner.bodies.push_back(group);
    Scope inner{&body, &scope, group, node.origin.modules};
    std::vector<const Argument*> operands;
    for (const Node::Input& input : node.inputs) flatten_arguments(input.argument, operands);
    for (size_t i = 0; i < body.inputs.size() && body.inputs.size() <= operands.size(); ++i) {
      const auto* input = body.inputs[i].get_if<ValueName>();
      const auto* given = operands[operands.size() - body.inputs.size() + i]->get_if<ValueName>();
      if (input == nullptr) continue;
      if (const std::string* weight =
              given != nullptr ? weight_named(given->name, scope) : nullptr) {
        inner.weights[input->name] = *weight;
      } else {
        add_input(input->name, "input", inner,
                  given != nullptr ? source_of(given->name, scope) : std::nullopt);
      }
    }
    add_nodes(inner);
    const std::string label = sketch_.method.groups[group].name;
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const std::string name = body.outputs.size() == 1 ? "result" : format("result {}", i);
      owner.inputs.push_back({add_output(body.outputs[i], name, inner), 0, label});
    }
  }

  const DelegateUnit* unit_of(const Node& node) const {
    const NodeSite* site = sites_ != nullptr ? sites_->site_of(&node) : nullptr;
    return site != nullptr ? sites_->unit_at(site->instruction) : nullptr;
  }

  static std::string backend_label(const DelegateUnit& unit) {
    return unit.backend.empty() ? std::string(kUnnamedBackend) : unit.backend;
  }

  // A partition lies in the innermost module that holds all of it, and holds the rest of their
  // path.
  std::optional<size_t> group_of(const Node& node, const Scope& scope) {
    const Frames frames = node.origin.modules;
    size_t done = shared_frames(frames, scope.frames);
    std::optional<size_t> group = scope.body;
    if (const DelegateUnit* unit = unit_of(node)) {
      const int32_t instruction = sites_->site_of(&node)->instruction;
      const auto [entry, is_new] = partition_frames_.try_emplace(instruction);
      if (is_new) {
        entry->second = common_frames(*unit);
        const Frames around = entry->second;
        group = module_group(around, shared_frames(around, scope.frames), group);
        sketch_.partition_at[instruction] =
            add_group({NodeGroup::Kind::Partition,
                       format("{} {}", backend_label(*unit), instruction),
                       {},
                       backend_label(*unit),
                       group,
                       instruction});
      }
      group = sketch_.partition_at.at(instruction);
      done = std::max(done, shared_frames(frames, entry->second));
    }
    return module_group(frames, done, group);
  }

  static Frames common_frames(const DelegateUnit& unit) {
    std::optional<Frames> common;
    for (const PlacedNode& placed : unit.nodes) {
      const Frames frames = placed.node->origin.modules;
      if (!frames.empty()) common = common ? common->first(shared_frames(*common, frames)) : frames;
    }
    return common.value_or(Frames());
  }

  // The groups of the frames from `first` on, inside `parent`. Returns the innermost.
  std::optional<size_t> module_group(Frames frames, size_t first, std::optional<size_t> parent) {
    for (size_t i = first; i < frames.size(); ++i) {
      const ModuleFrame& frame = frames[i];
      if (frame.path.empty()) continue;
      const auto [entry, is_new] = module_groups_.try_emplace({parent, frame.key});
      if (is_new) {
        const std::string_view outer = i > 0 ? std::string_view(frames[i - 1].path) : "";
        const bool is_inside = !outer.empty() && frame.path.size() > outer.size() &&
                               is_within_module(frame.path, outer);
        entry->second =
            add_group({NodeGroup::Kind::Module, frame.path.substr(is_inside ? outer.size() + 1 : 0),
                       frame.path, frame.type.substr(frame.type.rfind('.') + 1), parent});
      }
      parent = entry->second;
    }
    return parent;
  }

  size_t add_group(NodeGroup group) {
    group.name = unique(group.name, group_names_[group.parent]);
    sketch_.method.groups.push_back(std::move(group));
    return sketch_.method.groups.size() - 1;
  }

  const ExportedGraph& exported_;
  const NodeSites* sites_;
  Sketch sketch_;
  NameMap<size_t> node_names_;
  std::map<std::optional<size_t>, NameMap<size_t>> group_names_;
  std::map<std::pair<std::optional<size_t>, std::string_view>, size_t> module_groups_;
  std::map<int32_t, Frames> partition_frames_;
};

}  // namespace

Sketch sketch_of_graph(const ExportedGraph& exported, const NodeSites* sites) {
  return GraphSketcher(exported, sites).run();
}

}  // namespace etlens
