// A method's nodes and groups, before any measurement is put on them.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/inspect/inspection.h>
#include <etlens/analysis/join/node_sites.h>

namespace etlens {

struct Sketch {
  MethodOverview method;
  std::unordered_map<const Node*, size_t> nodes;          // Where a graph's nodes went.
  std::map<int32_t, size_t> node_at;                      // By instruction.
  std::map<int32_t, size_t> partition_at;                 // Likewise.
  std::map<std::pair<int32_t, size_t>, size_t> layer_at;  // Without a record: by call and layer.

  /// The node that an event or an instruction computes, or is a part of.
  std::optional<size_t> node_for(const Attribution& attribution, const Site& site) const;
  std::optional<size_t> partition_for(int32_t instruction) const;
};

/// `sites` is null for a graph that has not been compiled.
Sketch sketch_of_graph(const ExportedGraph& exported, const NodeSites* sites);

/// Without a record, each instruction is a node.
Sketch sketch_of_program(const Method& method, const Accesses& accesses);
Sketch sketch_of_trace(const Outline& outline);

}  // namespace etlens
