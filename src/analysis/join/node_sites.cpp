#include <set>

#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/node_sites.h>
#include <etlens/compiler/compilable.h>
#include <etlens/delegates/registry.h>
#include <etlens/ops/operator_table.h>

namespace etlens {
namespace {

// Another ATen kernel that takes just the same arguments is no fusion, so it owes the same result.
bool is_plain_substitute(const OutlinedInstruction& kernel, const Node& node) {
  const Operator* own = compiler::operator_for(node.op);
  const Operator* other =
      OperatorTable::built_in().find(format("aten::{}.out", kernel.base_name()));
  return own != nullptr && other != nullptr && own->signature == other->signature;
}

}  // namespace

NodeSites::NodeSites(const MethodGraph& graph, const Outline& outline,
                     std::vector<std::string>* notes) {
  const JoinedInstructions joined = graph.join(outline, notes);
  const DebugMap& map = graph.debug_map();
  for (const auto& [index, instruction] : joined) {
    const auto outlined = outline.instructions.find(index);
    if (outlined == outline.instructions.end() || instruction.handles.empty()) continue;
    if (outlined->second.kind == InstructionKind::Kernel) {
      place_kernel(index, outlined->second, instruction);
    } else if (outlined->second.kind == InstructionKind::Delegate) {
      const auto mapped = map.delegates.find(index);
      DelegateUnit& unit = units_[index];
      unit.backend = mapped != map.delegates.end() ? mapped->second.backend : outlined->second.name;
      const DelegateFormat& backend = format_of(unit.backend);
      const Delegate* delegate = outlined->second.delegate;
      unit.may_use_half_precision =
          delegate != nullptr ? backend.may_use_half_precision(*delegate)
                              : !unit.backend.empty() && backend.facts.may_use_half_precision;
    }
  }
  place_delegates(graph, joined);
  gather_units(graph.exported().graph);
  for (auto& [index, unit] : units_) {
    const auto count = map.delegate_output_counts.find(index);
    unit.logged_outputs = count != map.delegate_output_counts.end()
                              ? static_cast<size_t>(std::max<int64_t>(count->second, 0))
                              : unit.outputs.size();
  }
}

void NodeSites::place_kernel(int32_t index, const OutlinedInstruction& kernel,
                             const JoinedInstruction& joined) {
  const Node* node = joined.node.node;
  if (node == nullptr || !node->bodies().empty() || kernel.is_prim) return;
  if (joined.is_named_alike) {
    sites_[node] = {NodeSite::Kind::Kernel, index};
    return;
  }
  const NodeSite* known = site_of(node);
  const bool is_write_back = kernel.base_name() == "copy_";
  if (is_write_back || (known != nullptr && known->kind == NodeSite::Kind::Kernel)) return;
  const bool is_decomposed = node->op.starts_with("aten.") && may_be_rewritten(*node);
  const bool owes_result = is_decomposed || is_plain_substitute(kernel, *node);
  sites_[node] = {owes_result ? NodeSite::Kind::LastPart : NodeSite::Kind::Unrelated, index};
}

// A quantize and its dequantize share a handle, and may lie in two calls. A call lists the handle
// once for each of its nodes, so the earlier takes that many, and the last takes the rest.
void NodeSites::place_delegates(const MethodGraph& graph, const JoinedInstructions& joined) {
  std::map<int64_t, std::vector<int32_t>> calls_by_handle;
  for (const auto& entry : units_) {
    for (const int64_t handle : joined.at(entry.first).handles) {
      calls_by_handle[handle].push_back(entry.first);
    }
  }
  for (const auto& [handle, calls] : calls_by_handle) {
    size_t taken = 0;
    for (const PlacedNode& placed : graph.nodes_of({handle})) {
      if (sites_.contains(placed.node)) continue;
      sites_[placed.node] = {NodeSite::Kind::Delegate, calls[std::min(taken++, calls.size() - 1)]};
    }
  }
  // Where each reader has a dequantize of its own, that lies in its reader's call.
  for (auto& [handle, calls] : calls_by_handle) {
    for (const PlacedNode& placed : graph.nodes_of({handle})) {
      if (calls.front() == calls.back() || !traits_of(placed.node->op).is(Family::Dequantize))
        continue;
      const PlacedNode* reader = graph.only_reader(placed);
      const NodeSite* later = reader != nullptr ? site_of(reader->node) : nullptr;
      NodeSite& own = sites_.at(placed.node);
      if (own.kind == NodeSite::Kind::Delegate && later != nullptr &&
          std::ranges::count(calls, later->instruction) > 0)
        own.instruction = later->instruction;
    }
  }
  std::set<int64_t> handles;
  for (const auto& entry : sites_) handles.insert(entry.first->origin.debug_handle);
  for (const int64_t handle : handles) {
    std::vector<int32_t>& calls = calls_by_handle[handle];
    calls.erase(std::unique(calls.begin(), calls.end()), calls.end());
    find_candidates(graph.nodes_of({handle}), calls);
  }
}

// `nodes` share a handle, and `calls` are the delegate calls that list it.
void NodeSites::find_candidates(const std::vector<PlacedNode>& nodes,
                                const std::vector<int32_t>& calls) {
  struct Twins {
    size_t count = 0;
    std::vector<int32_t> kernels;
  };
  std::map<std::string_view, Twins> by_op;
  size_t computing = 0;
  for (const PlacedNode& placed : nodes) {
    Twins& twins = by_op[placed.node->op];
    ++twins.count;
    computing += is_quantizer_op(*placed.node) ? 0 : 1;
    const NodeSite* site = site_of(placed.node);
    if (site != nullptr && site->kind == NodeSite::Kind::Kernel)
      twins.kernels.push_back(site->instruction);
  }
  for (const PlacedNode& placed : nodes) {
    const Twins& twins = by_op[placed.node->op];
    const bool is_kernel = twins.kernels.size() == twins.count;
    const bool has_doubt =
        twins.kernels.empty() ? calls.size() > 1 && computing > 1 : twins.count > 1;
    if (!has_doubt || !sites_.contains(placed.node)) continue;
    NodeSite& site = sites_.at(placed.node);
    site.has_own_kernel = is_kernel;
    site.candidates = twins.kernels;
    if (!is_kernel) site.candidates.insert(site.candidates.end(), calls.begin(), calls.end());
    std::stable_partition(site.candidates.begin(), site.candidates.end(),
                          [&](int32_t candidate) { return candidate == site.instruction; });
  }
}

void NodeSites::gather_units(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const Graph* body : node.bodies()) gather_units(*body);
    const NodeSite* site = site_of(&node);
    if (site == nullptr) continue;
    if (site->kind == NodeSite::Kind::Delegate)
      units_[site->instruction].nodes.push_back({&node, &graph});
    for (const int32_t instruction : site->instructions()) {
      first_nodes_.try_emplace(instruction, &node);
      last_nodes_[instruction] = &node;
      if (!units_.contains(instruction)) continue;
      for (const std::string_view name : value_names(node.outputs))
        units_[instruction].results.insert(name);
    }
  }
  if (!units_.empty()) find_outputs(graph);
}

// Goes backwards, and notes for each value the instructions that read it. A node without one, be it
// a view or something that a pass removed, hands its readers on to its operands.
void NodeSites::find_outputs(const Graph& graph) {
  constexpr int32_t kOutside = -1;
  constexpr int32_t kAnywhere = -2;
  std::unordered_map<std::string_view, std::unordered_set<int32_t>> readers;
  for (const std::string_view name : value_names(graph.outputs)) readers[name].insert(kOutside);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const NodeSite* site = site_of(&*node);
    std::unordered_set<int32_t> own;
    if (site != nullptr) own.insert(site->candidates.empty() ? site->instruction : kAnywhere);
    if (!node->bodies().empty()) own.insert(kOutside);
    for (const std::string_view name : value_names(node->outputs)) {
      const std::unordered_set<int32_t>& later = readers[name];
      if (site == nullptr) {
        own.insert(later.begin(), later.end());
      } else if (site->kind == NodeSite::Kind::Delegate && site->candidates.empty()) {
        DelegateUnit& unit = units_[site->instruction];
        if (later.size() > later.count(site->instruction) + later.count(kAnywhere)) {
          unit.outputs.insert(name);
        } else if (later.contains(kAnywhere)) {
          unit.possible_outputs.insert(name);
        }
      }
    }
    for (const std::string_view name : names_read_by(*node)) {
      readers[name].insert(own.begin(), own.end());
    }
  }
}

const NodeSite* NodeSites::site_of(const Node* node) const {
  const auto found = sites_.find(node);
  return found != sites_.end() ? &found->second : nullptr;
}

const Node* NodeSites::first_node_of(int32_t instruction) const {
  const auto found = first_nodes_.find(instruction);
  return found != first_nodes_.end() ? found->second : nullptr;
}

const Node* NodeSites::last_node_of(int32_t instruction) const {
  const auto found = last_nodes_.find(instruction);
  return found != last_nodes_.end() ? found->second : nullptr;
}

const DelegateUnit* NodeSites::unit_at(int32_t instruction) const {
  const auto found = units_.find(instruction);
  return found != units_.end() ? &found->second : nullptr;
}

}  // namespace etlens
