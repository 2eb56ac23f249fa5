// A method's overview while it is being built: first its nodes and groups, then the measurements.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/inspect/inspection.h>
#include <etlens/analysis/join/node_sites.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/analysis/memory/memory_plan.h>

namespace etlens {

struct Sketch {
  MethodOverview method;
  std::unordered_map<const Node*, size_t> nodes;          // Where a graph's nodes went.
  std::map<int32_t, size_t> node_at;                      // By instruction.
  std::map<int32_t, size_t> partition_at;                 // Groups, by instruction.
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

/// The blocks of one method's calls.
using MethodBlocks = std::vector<const InspectedBlock*>;

void add_timings(Sketch& sketch, const MethodBlocks& blocks);

/// Of the first call in which each node ran.
void add_value_summaries(Sketch& sketch, const MethodBlocks& blocks);

void add_errors(Sketch& sketch, const std::vector<ComparedRow>& rows);

void add_arenas(Sketch& sketch, const Method& method, const MethodEvidence& evidence,
                const MemoryUse& use, const MethodPlan& plan);

/// For want of a program: the bytes of the values that the graph still needs at each instruction.
void estimate_live_bytes(Sketch& sketch);

}  // namespace etlens
