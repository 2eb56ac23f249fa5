#include <utility>

#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/analysis/join/fit.h>
#include <etlens/analysis/join/layer_census.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/delegates/registry.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

Fit structural_difference(std::string difference) {
  return {.is_structure_different = true, .difference = std::move(difference)};
}

void count_difference(Fit& fit, std::string difference) {
  if (fit.differing++ == 0) fit.difference = std::move(difference);
}

void rule_out(Fit& fit, std::string difference) {
  if (!std::exchange(fit.is_structure_different, true)) fit.difference = std::move(difference);
  ++fit.differing;
}

bool spec_admits(const TensorSpec* spec, const std::optional<Dims>& sizes) {
  if (spec == nullptr || !sizes) return true;
  return spec->dynamism != Dynamism::Static || spec->sizes == *sizes;
}

// Emitters add these to write state back, and to return a weight or state by value.
bool may_be_added_copy(const OutlinedInstruction& instruction) {
  return instruction.base_name() == "copy_" || instruction.base_name() == "alias_copy";
}

// Our compiler may start a method with instructions of no node, which set up its state once.
bool jumps_after_prologue(const Outline& outline, const DebugMap& map) {
  const int32_t start = map.instructions.empty() ? 0 : map.instructions.begin()->first;
  return std::any_of(outline.instructions.lower_bound(start), outline.instructions.end(),
                     [](const auto& entry) { return entry.second.kind == InstructionKind::Jump; });
}

std::optional<Fit> structure_against_graph(const Outline& outline, const MethodGraph& graph) {
  const std::vector<Node>& nodes = graph.exported().graph.nodes;
  const bool has_control_flow = std::any_of(
      nodes.begin(), nodes.end(), [](const Node& node) { return !node.bodies().empty(); });
  const DebugMap& map = graph.debug_map();
  const bool differs = has_control_flow ? outline.is_complete && !outline.has(InstructionKind::Jump)
                                        : jumps_after_prologue(outline, map);
  if (differs) {
    return structural_difference("only one of the two has control flow");
  }
  for (const auto& [index, instruction] : outline.instructions) {
    const bool is_delegate = instruction.kind == InstructionKind::Delegate;
    if (!map.instructions.contains(index)) {
      if (has_control_flow || map.instructions.empty() || instruction.is_prim ||
          may_be_added_copy(instruction) || (!is_delegate && instruction.name.empty())) {
        continue;
      }
      if (is_delegate || index > map.instructions.rbegin()->first) {
        return structural_difference(
            format("instruction {}, {}, is not in the record", index, describe(instruction)));
      }
      continue;
    }
    const OutlinedInstruction recorded{instruction_kind_in(map, index)};
    if (instruction.kind != recorded.kind) {
      return structural_difference(format("instruction {} is {}, but {} in the record", index,
                                          describe(instruction), describe(recorded)));
    }
  }
  if (!outline.is_complete) return std::nullopt;
  for (const auto& [index, mapped] : map.instructions) {
    if (outline.instructions.contains(index)) continue;
    const std::vector<PlacedNode> sources = graph.nodes_of(mapped.handles);
    if (!sources.empty() && sources.front().graph == &graph.exported().graph &&
        sources.front().node->bodies().empty()) {
      return structural_difference(format("the record's instruction {} is missing", index));
    }
  }
  return std::nullopt;
}

void check_kernel(Fit& fit, int32_t index, const OutlinedInstruction& instruction,
                  const JoinedInstruction& joined, const MethodGraph& graph) {
  // A partitioner may reorder the nodes that share an operator and a handle.
  const auto is_twin_like_it = [&](const PlacedNode& other) {
    return other.node->op == joined.node.node->op && has_result_like(other, instruction);
  };
  ++fit.checked;
  const Node* node = joined.node.node;
  if (node == nullptr) {
    count_difference(fit, format("instruction {}, {}, has no node", index, instruction.name));
  } else if (!joined.is_named_alike) {
    if (may_be_rewritten(*node)) return;
    count_difference(fit, format("instruction {} is {}, but {} in the record", index,
                                 instruction.name, node->op));
  } else if (!has_result_like(joined.node, instruction) &&
             std::ranges::none_of(graph.nodes_of(joined.handles), is_twin_like_it)) {
    const TensorType& type = *joined.node.graph->type_of(value_names(node->outputs)[0]);
    std::string difference = format("instruction {} gives the shape {}, but {} in the record",
                                    index, to_string(*instruction.result_sizes), to_string(type));
    if (graph.debug_map().instructions.contains(index) && !may_be_rewritten(*node))
      return rule_out(fit, std::move(difference));
    count_difference(fit, std::move(difference));  // Its node is only a guess.
  }
}

// No pass adds or drops a product, but one may fuse or split an activation.
void check_layers(Fit& fit, int32_t index, const LayerCensus& own, const LayerCensus& other,
                  std::string_view other_file) {
  const auto note = [&](const CountedLayer& layer, std::string difference) {
    (layer.is_product ? rule_out : count_difference)(fit, std::move(difference));
  };
  fit.checked += own.layers.size();
  for (const CountedLayer& layer : own.lacking_in(other)) {
    note(layer,
         format("instruction {} runs {}, which the {} lacks", index, describe(layer), other_file));
  }
  for (const CountedLayer& layer : other.lacking_in(own)) {
    note(layer,
         format("instruction {} lacks {}, which the {} has", index, describe(layer), other_file));
  }
}

// A handle that no node has is damaged, or was given out after the record was taken.
LayerCensus with_known_handles(LayerCensus census, const MethodGraph& graph) {
  for (CountedLayer& layer : census.layers) {
    if (layer.handle && graph.nodes_of({*layer.handle}).empty()) layer.handle.reset();
  }
  return census;
}

// Events may be of another backend than the record's, if the record is of another export.
const DelegateFormat& format_of_call(const MethodGraph& graph, int32_t index,
                                     std::span<const std::string_view> events) {
  const auto& delegates = graph.debug_map().delegates;
  const DelegateFormat& recorded =
      format_of(delegates.contains(index) ? delegates.at(index).backend : "");
  return recorded.has_layers() ? recorded : format_of_events(events);
}

void check_port(Fit& fit, std::string_view what, const std::optional<Dims>& sizes,
                const Argument& port, const Graph& graph) {
  const auto* value = port.get_if<ValueName>();
  const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
  if (type == nullptr || !sizes) return;
  ++fit.checked;
  if (type->admits(*sizes)) return;
  rule_out(fit, format("{} has the shape {}, but {} in the record", what, to_string(*sizes),
                       to_string(*type)));
}

void check_inputs(Fit& fit, const Outline& outline, const ExportedGraph& exported) {
  const std::vector<const Argument*> inputs = exported.user_inputs();
  if (inputs.size() != outline.input_sizes.size()) return;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_port(fit, format("input {}", i), outline.input_sizes[i], *inputs[i], exported.graph);
  }
}

// From the end, as a program does not return the state that its graph does.
void check_outputs(Fit& fit, const Outline& outline, const ExportedGraph& exported) {
  // A training program returns its parameters last, which its record may not list.
  const auto is_gradient = [](const PortRole& role) {
    return role.kind == PortRole::Kind::Gradient;
  };
  if (std::any_of(exported.output_roles.begin(), exported.output_roles.end(), is_gradient)) return;
  auto sizes = outline.output_sizes.rbegin();
  for (size_t i = exported.graph.outputs.size(); i-- > 0 && sizes != outline.output_sizes.rend();
       ++sizes) {
    if (!exported.output_roles[i].is_returned()) return;
    check_port(fit, "an output", *sizes, exported.graph.outputs[i], exported.graph);
  }
}

}  // namespace

Fit fit_to_program(const Outline& traced, const Method& method) {
  const Outline whole = outline_of(method);
  for (const auto& [index, instruction] : traced.instructions) {
    const auto found = whole.instructions.find(index);
    if (found == whole.instructions.end()) {
      return structural_difference(format("instruction {} is not in the program", index));
    }
    const OutlinedInstruction& compiled = found->second;
    if (compiled.kind != instruction.kind ||
        (!instruction.name.empty() && instruction.base_name() != compiled.base_name())) {
      return structural_difference(format("instruction {} is {}, but {} in the program", index,
                                          describe(instruction), describe(compiled)));
    }
    if (!instruction.result_sizes) continue;
    const auto results =
        operands_of(method, std::get<KernelCall>(method.instructions[index])).results;
    if (!results.empty() && !spec_admits(method.tensor(results[0]), instruction.result_sizes)) {
      return structural_difference(format("instruction {} gives another shape", index));
    }
  }
  if (traced.is_complete && !whole.has(InstructionKind::Jump) &&
      traced.instructions.size() != whole.instructions.size()) {
    return structural_difference(format("{} ran, but the program has {}",
                                        counted(traced.instructions.size(), "instruction"),
                                        whole.instructions.size()));
  }
  if (traced.output_sizes.size() == method.outputs.size()) {
    for (size_t i = 0; i < method.outputs.size(); ++i) {
      if (!spec_admits(method.tensor(method.outputs[i]), traced.output_sizes[i])) {
        return structural_difference(format("output {} has another shape", i));
      }
    }
  }
  Fit fit;
  for (const auto& [index, instruction] : traced.instructions) {
    if (instruction.inner_events.empty()) continue;
    // A damaged blob says nothing of the other files, and is reported where it is used.
    const auto payload = payload_at(method, index).payload;
    if (payload && !payload->delegate_format.facts.lacks_debug_handles) {
      check_layers(
          fit, index,
          census_of(payload->delegate_format, instruction.inner_events, traced.is_complete),
          census_of(*payload), "program");
    }
  }
  return fit;
}

Fit fit_to_graph(const Outline& outline, const MethodGraph& graph) {
  if (const auto difference = structure_against_graph(outline, graph)) return *difference;
  Fit fit;
  check_inputs(fit, outline, graph.exported());
  JoinedInstructions joined = graph.join(outline);
  const RecordCensus recorded(graph);
  for (const auto& [index, instruction] : outline.instructions) {
    if (instruction.kind == InstructionKind::Kernel && !instruction.name.empty() &&
        !instruction.is_prim && !may_be_added_copy(instruction)) {
      check_kernel(fit, index, instruction, joined[index], graph);
    } else if (!instruction.inner_events.empty()) {
      const DelegateFormat& backend = format_of_call(graph, index, instruction.inner_events);
      if (backend.facts.lacks_debug_handles) continue;
      const LayerCensus traced = census_of(backend, instruction.inner_events, outline.is_complete);
      check_layers(fit, index, with_known_handles(traced, graph), recorded.of_call(backend, index),
                   "record");
    }
  }
  check_outputs(fit, outline, graph.exported());
  return fit;
}

Fit fit_to_graph(const Method& method, const MethodGraph& graph) {
  Fit fit = fit_to_graph(outline_of(method), graph);
  if (!fit.holds()) return fit;
  const RecordCensus recorded(graph);
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto payload = payload_at(method, index).payload;
    if (!payload || payload->delegate_format.facts.lacks_debug_handles) continue;
    if (const PayloadLayer* layer = layer_of_other_size(*payload, graph)) {
      rule_out(fit, format("a layer of instruction {} gives {}, but another shape in the record",
                           index, type_string(payload->values[layer->output])));
    }
    check_layers(fit, index, with_known_handles(census_of(*payload), graph),
                 recorded.of_call(payload->delegate_format, index), "record");
  }
  return fit;
}

}  // namespace etlens
