#include <set>

#include <etlens/analysis/join/fit.h>
#include <etlens/analysis/join/lowering.h>
#include <etlens/analysis/join/xnnpack_vocabulary.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

Fit structural_difference(std::string difference) {
  return {.is_structure_different = true, .difference = std::move(difference)};
}

void count_difference(Fit& fit, std::string difference) {
  if (fit.differing++ == 0) fit.difference = std::move(difference);
}

bool spec_admits(const TensorSpec* spec, const std::optional<Dims>& sizes) {
  if (spec == nullptr || !sizes) return true;
  return spec->dynamism != Dynamism::Static || spec->sizes == *sizes;
}

// Emitters add these to write state back, and to return a weight or state by value.
bool may_be_added_copy(const OutlinedInstruction& instruction) {
  return instruction.base_name() == "copy_" || instruction.base_name() == "alias_copy";
}

std::optional<Fit> structure_against_graph(const Outline& outline, const MethodGraph& graph) {
  const std::vector<Node>& nodes = graph.exported().graph.nodes;
  const bool has_control_flow = std::any_of(
      nodes.begin(), nodes.end(), [](const Node& node) { return !node.bodies().empty(); });
  const bool has_jumps = outline.has(InstructionKind::Jump);
  if (has_jumps != has_control_flow && (has_jumps || outline.is_complete)) {
    return structural_difference("only one of the two has control flow");
  }
  const DebugMap& map = graph.debug_map();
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
                  const JoinedInstruction& joined) {
  ++fit.checked;
  const Node* node = joined.node.node;
  if (node == nullptr) {
    count_difference(fit, format("instruction {}, {}, has no node", index, instruction.name));
  } else if (!joined.is_named_alike) {
    if (may_be_rewritten(*node)) return;
    count_difference(fit, format("instruction {} is {}, but {} in the record", index,
                                 instruction.name, node->op));
  } else if (instruction.result_sizes) {
    const auto results = value_names(node->outputs);
    const TensorType* type = results.empty() ? nullptr : joined.node.graph->type_of(results[0]);
    if (type == nullptr || type->admits(*instruction.result_sizes)) return;
    count_difference(fit, format("instruction {} gives the shape {}, but {} in the record", index,
                                 to_string(*instruction.result_sizes), to_string(*type)));
  }
}

void check_delegate(Fit& fit, int32_t index, const OutlinedInstruction& instruction,
                    const std::vector<PlacedNode>& nodes) {
  std::set<std::string_view> ops;
  for (const PlacedNode& placed : nodes) ops.insert(base_name_of_op(placed.node->op));
  for (const std::string_view event : instruction.inner_events) {
    const std::vector<std::string_view> sources = sources_of_xnnpack_event(event);
    if (sources.empty() || ops.empty()) continue;
    ++fit.checked;
    if (std::none_of(sources.begin(), sources.end(), [&](auto op) { return ops.contains(op); })) {
      count_difference(fit, format("instruction {} runs {}, which has no node", index, event));
    }
  }
}

// From the end, as a program does not return the state that its graph does.
void check_outputs(Fit& fit, const Outline& outline, const Graph& graph) {
  auto output = graph.outputs.rbegin();
  for (auto sizes = outline.output_sizes.rbegin();
       sizes != outline.output_sizes.rend() && output != graph.outputs.rend(); ++sizes, ++output) {
    const auto* value = output->get_if<ValueName>();
    const TensorType* type = value != nullptr ? graph.type_of(value->name) : nullptr;
    if (type == nullptr || !*sizes) continue;
    ++fit.checked;
    if (type->admits(**sizes)) continue;
    count_difference(fit, format("an output has the shape {}, but {} in the record",
                                 to_string(**sizes), to_string(*type)));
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
  return {};
}

Fit fit_to_graph(const Outline& outline, const MethodGraph& graph) {
  if (const auto difference = structure_against_graph(outline, graph)) return *difference;
  Fit fit;
  JoinedInstructions joined = graph.join(outline);
  for (const auto& [index, instruction] : outline.instructions) {
    if (instruction.kind == InstructionKind::Kernel && !instruction.name.empty() &&
        !instruction.is_prim && !may_be_added_copy(instruction)) {
      check_kernel(fit, index, instruction, joined[index]);
    } else if (!instruction.inner_events.empty()) {
      check_delegate(fit, index, instruction, graph.nodes_of(joined[index].handles));
    }
  }
  check_outputs(fit, outline, graph.exported().graph);
  return fit;
}

}  // namespace etlens
