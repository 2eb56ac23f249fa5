#include <etlens/analysis/join/alignment.h>
#include <etlens/analysis/join/body_alignment.h>
#include <etlens/analysis/join/lowering.h>

namespace etlens {
namespace {

// One instruction that the graph leads us to expect.
struct Expected {
  PlacedNode source;
  std::optional<InstructionKind> scaffolding;  // Otherwise it is the node's own kernel.
  bool is_optional = false;
};

class ExpectedList {
 public:
  ExpectedList(const Outline& outline, const Graph& graph, const DebugMap& map) {
    for (const auto& [index, mapped] : map.instructions) {
      const auto found = outline.instructions.find(index);
      for (const int64_t handle : mapped.handles) {
        mapped_.emplace(handle, found != outline.instructions.end() ? &found->second : nullptr);
      }
    }
    for (const auto& [index, instruction] : outline.instructions) {
      const std::string_view name = instruction.base_name();
      if (!map.instructions.contains(index) && name.ends_with('_') && name != "copy_") {
        in_place_.emplace(name, &instruction);
      }
    }
    add_graph(graph, /*only_control_flow=*/!map.instructions.empty());
  }

  std::vector<Expected> items;

 private:
  void add_graph(const Graph& graph, bool only_control_flow) {
    for (const Node& node : graph.nodes) {
      const std::vector<const Graph*> bodies = node.bodies();
      if (!bodies.empty()) {
        add_control_flow({&node, &graph}, bodies);
      } else if (only_control_flow ? was_made_in_place(node)
                                   : !mapped_.contains(node.origin.debug_handle)) {
        items.push_back({{&node, &graph}, std::nullopt, may_emit_nothing(node)});
      }
    }
  }

  // Upstream's pass that makes an operator work in place drops its handle.
  bool was_made_in_place(const Node& node) const {
    const auto may_compute_it = [&](const auto& entry) {
      return entry.second == nullptr || entry.second->kind == InstructionKind::Delegate ||
             is_kernel_for(*entry.second, node);
    };
    const auto [first, end] = mapped_.equal_range(node.origin.debug_handle);
    return std::any_of(in_place_.begin(), in_place_.end(), may_compute_it) &&
           std::none_of(first, end, may_compute_it);
  }

  void add_control_flow(const PlacedNode& placed, const std::vector<const Graph*>& bodies) {
    using Kind = InstructionKind;
    const auto add = [&](Kind kind, size_t count, bool is_optional = false) {
      items.insert(items.end(), count, {placed, kind, is_optional});
    };
    if (OpName(placed.node->op).base == "cond") {
      for (const Graph* body : bodies) {
        add(Kind::Jump, 1);
        add_graph(*body, false);
        add(Kind::Move, body->outputs.size());
      }
      return;
    }
    // A loop reads its length and selects or copies each input. After the body it stores each
    // result, counts, tests, jumps back, and resets the counter.
    for (const Graph* body : bodies) {
      add(Kind::Kernel, 1 + body->inputs.size(), /*is_optional=*/true);
      add_graph(*body, false);
      add(Kind::Kernel, 2 + body->outputs.size(), /*is_optional=*/true);
      add(Kind::Jump, 1);
    }
    add(Kind::Kernel, 1, /*is_optional=*/true);
  }

  std::multimap<int64_t, const OutlinedInstruction*> mapped_;  // By handle. Null if it did not run.
  std::map<std::string_view, const OutlinedInstruction*> in_place_;  // Unmapped; one of each name.
};

// Null stands for an instruction that did not run.
bool could_be(const OutlinedInstruction* instruction, const Expected& expected) {
  if (instruction == nullptr) return true;
  if (!expected.scaffolding) {
    return instruction->kind == InstructionKind::Delegate ||
           is_kernel_for(*instruction, *expected.source.node);
  }
  if (instruction->kind != *expected.scaffolding) return false;
  const std::string_view base = instruction->base_name();
  return instruction->is_prim || base.empty() || base == "select_copy" || base == "copy_";
}

}  // namespace

std::optional<std::map<int32_t, AlignedInstruction>> align_unmapped(const Outline& outline,
                                                                    const Graph& graph,
                                                                    const DebugMap& map) {
  std::map<int32_t, AlignedInstruction> aligned;
  const std::vector<Expected> expected = ExpectedList(outline, graph, map).items;
  if (expected.empty() || outline.instructions.empty()) return aligned;

  std::vector<int32_t> indices;
  std::vector<const OutlinedInstruction*> actual;
  for (int64_t next = 0; next <= outline.instructions.rbegin()->first; ++next) {
    const auto index = static_cast<int32_t>(next);
    if (map.instructions.contains(index)) continue;
    if (actual.size() * (expected.size() + 64) > kMostAlignmentCells) return std::nullopt;
    const auto found = outline.instructions.find(index);
    indices.push_back(index);
    actual.push_back(found != outline.instructions.end() ? &found->second : nullptr);
  }

  enum Move { Extend, Match, SkipExpected, SkipActual };
  const auto moves_from = [&](const AlignmentCell& cell) {
    const size_t i = cell.row;
    const size_t j = cell.column;
    std::array<AlignmentMove, 4> moves;
    moves[SkipActual] = {1, true, false};
    if (j == expected.size()) return moves;
    // A run may stop anywhere.
    moves[SkipExpected] = {i == actual.size() || expected[j].is_optional ? 0 : 1, false, true};
    if (i == actual.size() || !could_be(actual[i], expected[j])) return moves;
    moves[Match] = {0, true, true};
    // A delegate call takes as many nodes in a row as it can.
    const bool is_delegate = actual[i] != nullptr && actual[i]->kind == InstructionKind::Delegate;
    if (is_delegate && j + 1 < expected.size() && !expected[j + 1].scaffolding)
      moves[Extend] = {0, false, true};
    return moves;
  };
  Alignment(actual.size(), expected.size(), moves_from)
      .trace([&](const AlignmentCell& cell, int move) {
        if (move > Match || actual[cell.row] == nullptr) return;
        AlignedInstruction& instruction = aligned[indices[cell.row]];
        instruction.nodes.push_back(expected[cell.column].source);
        instruction.is_scaffolding = expected[cell.column].scaffolding.has_value();
      });
  return aligned;
}

}  // namespace etlens
