// Finds the nodes of instructions that a record's maps leave out: all of cond, map and scan, and
// operators that were made to work in place.
//
// The graph says which instructions to expect, in order. That list is aligned with the outline as
// two texts are in a diff. An instruction that never ran matches anything, so counting alone tells
// two branches apart even when they call the same operators:
//
//     expected   jump  sin  move  jump  sin  move
//     traced     jump   ?    ?     ?    sin  move     <- the second sin
#pragma once

#include <map>
#include <vector>

#include <etlens/analysis/join/outline.h>
#include <etlens/graph/debug_map.h>
#include <etlens/graph/graph.h>

namespace etlens {

struct AlignedInstruction {
  std::vector<PlacedNode> nodes;  // Several only for a delegate call.
  bool is_scaffolding = false;    // A jump, move or counter of the control-flow node in `nodes`.
};

/// By instruction index, for those not in `map`. If `map` is empty, the whole graph is aligned.
/// Nothing if there are too many to align.
std::optional<std::map<int32_t, AlignedInstruction>> align_unmapped(const Outline& outline,
                                                                    const Graph& graph,
                                                                    const DebugMap& map);

}  // namespace etlens
