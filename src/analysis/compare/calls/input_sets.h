// The inputs that a call may have run on, in the types that its graph takes.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens::comparing {

/// Those of the bundle, the record and the .pt2.
std::vector<InputSet> stored_input_sets(const CompareSources& sources, const Record& record,
                                        const Record::MethodEntry& method,
                                        const ExportedGraph& graph,
                                        const std::vector<std::vector<Value>>& reference_outputs);

/// The sets that the graph can take.
std::vector<InputSet> suited_sets(std::span<const InputSet> sets, const ExportedGraph& graph);

/// Why the graph cannot take the set, as a clause. Empty if it can.
std::string why_unsuited(const InputSet& set, const ExportedGraph& graph);

/// Throws, saying why, if none of the graphs can take the set.
void require_suited(const InputSet& set, std::span<const ExportedGraph* const> graphs);

bool same_inputs(std::span<const Value> a, std::span<const Value> b);

}  // namespace etlens::comparing
