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
  std::map<std::string_view, const OutlinedInstruction*>
      in_place_;  // One unmapped one of each name.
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

// The cheapest way to turn `actual` into `expected`. Each cell holds the cost of what remains.
class Aligner {
 public:
  Aligner(const std::vector<const OutlinedInstruction*>& actual,
          const std::vector<Expected>& expected)
      : actual_(actual), expected_(expected), costs_((actual.size() + 1) * (expected.size() + 1)) {
    // The last row stays zero: a run may stop anywhere.
    for (size_t i = actual.size(); i-- > 0;) {
      for (size_t j = expected.size() + 1; j-- > 0;) cost(i, j) = best_step(i, j).cost;
    }
  }

  /// Calls `on_match(i, j)` along the cheapest path.
  template <class OnMatch>
  void trace(OnMatch on_match) {
    for (size_t i = 0, j = 0; i < actual_.size();) {
      const Step step = best_step(i, j);
      if (step.is_match) on_match(i, j);
      i = step.i;
      j = step.j;
    }
  }

 private:
  struct Step {
    uint32_t cost = UINT32_MAX;
    size_t i = 0;
    size_t j = 0;
    bool is_match = false;
  };

  uint32_t& cost(size_t i, size_t j) { return costs_[i * (expected_.size() + 1) + j]; }

  Step best_step(size_t i, size_t j) {
    Step best;
    const auto consider = [&](uint32_t price, size_t next_i, size_t next_j, bool is_match) {
      const uint32_t total = price + cost(next_i, next_j);
      if (total < best.cost) best = {total, next_i, next_j, is_match};
    };
    if (j < expected_.size()) {
      if (could_be(actual_[i], expected_[j])) {
        const bool is_delegate =
            actual_[i] != nullptr && actual_[i]->kind == InstructionKind::Delegate;
        const bool run_continues = j + 1 < expected_.size() && !expected_[j + 1].scaffolding;
        // A delegate call takes a run of nodes, and as long a run as it can.
        if (is_delegate && run_continues) consider(0, i, j + 1, true);
        consider(0, i + 1, j + 1, true);
      }
      consider(expected_[j].is_optional ? 0 : 1, i, j + 1, false);
    }
    consider(1, i + 1, j, false);
    return best;
  }

  const std::vector<const OutlinedInstruction*>& actual_;
  const std::vector<Expected>& expected_;
  std::vector<uint32_t> costs_;
};

}  // namespace

std::map<int32_t, AlignedInstruction> align_unmapped(const Outline& outline, const Graph& graph,
                                                     const DebugMap& map) {
  constexpr size_t kMaxCells = size_t{1} << 26;
  const std::vector<Expected> expected = ExpectedList(outline, graph, map).items;
  if (expected.empty() || outline.instructions.empty()) return {};

  std::vector<int32_t> indices;
  std::vector<const OutlinedInstruction*> actual;
  for (int64_t next = 0; next <= outline.instructions.rbegin()->first; ++next) {
    const auto index = static_cast<int32_t>(next);
    if (map.instructions.contains(index)) continue;
    if (actual.size() * (expected.size() + 64) > kMaxCells) return {};
    const auto found = outline.instructions.find(index);
    indices.push_back(index);
    actual.push_back(found != outline.instructions.end() ? &found->second : nullptr);
  }

  std::map<int32_t, AlignedInstruction> aligned;
  Aligner(actual, expected).trace([&](size_t i, size_t j) {
    if (actual[i] == nullptr) return;
    aligned[indices[i]].nodes.push_back(expected[j].source);
    aligned[indices[i]].is_scaffolding = expected[j].scaffolding.has_value();
  });
  return aligned;
}

}  // namespace etlens
