#include <unordered_set>

#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/method_graph.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

// The nodes of one handle become instructions in order, so each takes the next of its name after
// the last one taken. A partitioner may reorder them, so one of the same shape goes first. Failing
// that, it is a part of a node that was decomposed later.
JoinedInstruction choose_node(const OutlinedInstruction& instruction,
                              const std::vector<PlacedNode>& candidates,
                              std::unordered_set<const Node*>& taken) {
  const auto last_taken =
      std::find_if(candidates.rbegin(), candidates.rend(),
                   [&](const PlacedNode& candidate) { return taken.contains(candidate.node); });
  const size_t start = candidates.rend() - last_taken;
  for (const bool needs_shape : {true, false}) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      const PlacedNode& candidate = candidates[(start + i) % candidates.size()];
      if (taken.contains(candidate.node) || !is_kernel_for(instruction, *candidate.node) ||
          (needs_shape && !has_result_like(candidate, instruction))) {
        continue;
      }
      taken.insert(candidate.node);
      return {.node = candidate, .is_named_alike = true};
    }
  }
  if (candidates.size() == 1) return {.node = candidates.front()};
  if (instruction.kind != InstructionKind::Kernel) return {};
  for (const PlacedNode& candidate : candidates) {
    if (may_be_rewritten(*candidate.node) && !may_emit_nothing(*candidate.node)) {
      return {.node = candidate};
    }
  }
  return {};
}

}  // namespace

bool has_result_like(const PlacedNode& placed, const OutlinedInstruction& instruction) {
  // A result that was not asked for, such as one gradient of several, is an empty tensor.
  if (!instruction.result_sizes || *instruction.result_sizes == Dims{0}) return true;
  const auto results = value_names(placed.node->outputs);
  const TensorType* type = results.empty() ? nullptr : placed.graph->type_of(results[0]);
  return type == nullptr || type->admits(*instruction.result_sizes);
}

MethodGraph::MethodGraph(const Record& record, const Record::MethodEntry& method)
    : name_(method.name),
      exported_(record.shared_graph(method.graph_name)),
      debug_map_(method.debug_map) {
  exported_->graph.for_each_node([&](const Node& node, const Graph& graph) {
    const std::string_view base = OpName(node.op).base;
    if (node.origin.debug_handle != 0 && base != "alloc" && base != "getitem") {
      nodes_by_handle_[node.origin.debug_handle].push_back({&node, &graph});
    }
  });
}

std::vector<PlacedNode> MethodGraph::nodes_of(const DebugHandles& handles) const {
  std::vector<PlacedNode> nodes;
  for (const int64_t handle : handles) {
    const auto found = nodes_by_handle_.find(handle);
    if (found == nodes_by_handle_.end()) continue;
    nodes.insert(nodes.end(), found->second.begin(), found->second.end());
  }
  return nodes;
}

std::vector<PlacedNode> MethodGraph::nodes_of_call(int32_t instruction) const {
  const auto mapped = debug_map_.instructions.find(instruction);
  if (mapped == debug_map_.instructions.end()) return {};
  DebugHandles handles = mapped->second.handles;
  std::set<int64_t> seen;
  std::erase_if(handles, [&](int64_t handle) { return !seen.insert(handle).second; });
  return nodes_of(handles);
}

const PlacedNode* MethodGraph::only_reader(const PlacedNode& placed) const {
  std::call_once(readers_found_, [&] {
    const auto add_outputs = [&](const Graph& body) {
      for (const auto name : value_names(body.outputs)) readers_[{&body, name}].emplace_back();
    };
    add_outputs(exported_->graph);
    exported_->graph.for_each_node([&](const Node& node, const Graph& holder) {
      for (const auto name : operand_names(node)) {
        readers_[{&holder, name}].push_back({&node, &holder});
      }
      for (const Graph* body : node.bodies()) add_outputs(*body);
    });
  });
  const std::vector<std::string_view> results = value_names(placed.node->outputs);
  const auto found = results.empty() ? readers_.end() : readers_.find({placed.graph, results[0]});
  const bool is_one =
      found != readers_.end() && found->second.size() == 1 && found->second[0].node != nullptr;
  return is_one ? found->second.data() : nullptr;
}

JoinedInstructions MethodGraph::join(const Outline& outline,
                                     std::vector<std::string>* notes) const {
  JoinedInstructions joined;
  std::unordered_set<const Node*> taken;
  for (const auto& [index, mapped] : debug_map_.instructions) {
    const auto outlined = outline.instructions.find(index);
    const bool is_known = outlined != outline.instructions.end();
    const OutlinedInstruction unknown{InstructionKind::Delegate};
    joined[index] =
        choose_node(is_known ? outlined->second : unknown, nodes_of(mapped.handles), taken);
    joined[index].handles = mapped.handles;
  }

  const auto unmapped = align_unmapped(outline, exported_->graph, debug_map_);
  if (!unmapped && notes != nullptr) {
    notes->push_back(
        format("The record does not map some instructions of {}, as in control flow, and they are "
               "too many to "
               "align with its graph. They have no nodes, and are not checked.",
               name_));
  }
  if (!unmapped) return joined;
  for (const auto& [index, aligned] : *unmapped) {
    JoinedInstruction& instruction = joined[index];
    if (aligned.nodes.size() == 1) instruction.node = aligned.nodes.front();
    if (aligned.is_scaffolding) continue;
    instruction.is_named_alike = outline.instructions.at(index).kind == InstructionKind::Kernel;
    for (const PlacedNode& placed : aligned.nodes) {
      const int64_t handle = placed.node->origin.debug_handle;
      if (instruction.handles.empty() || instruction.handles.back() != handle) {
        instruction.handles.push_back(handle);
      }
    }
  }
  return joined;
}

}  // namespace etlens
