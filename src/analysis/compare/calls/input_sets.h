// The inputs that a call may have run on, in the types that its graph takes.
#pragma once

#include <etlens/analysis/compare/compare.h>

namespace etlens::comparing {

/// The set with its inputs converted to the graph's types, or why the graph cannot take them.
struct SuitedSet {
  std::optional<InputSet> set;
  std::string problem;
};
SuitedSet suit_to(const ExportedGraph& graph, InputSet set);

/// Throws, saying why, if none of the graphs can take the set.
void require_suited(const InputSet& set, std::span<const ExportedGraph* const> graphs);

std::vector<InputSet> test_cases_of(const Bundle& bundle, const std::string& method);

/// The sets of the bundle, the record and the .pt2 that the graph can take. `notes` gets the rest.
std::vector<InputSet> stored_input_sets(const CompareSources& sources, const Record& record,
                                        const Record::MethodEntry& method,
                                        const ExportedGraph& graph,
                                        const std::vector<std::vector<Value>>& reference_outputs,
                                        std::vector<std::string>& notes);

bool same_inputs(std::span<const Value> a, std::span<const Value> b);

}  // namespace etlens::comparing
