// The part of a record's graph that each delegate call replaced.
//
// No file says which value of the graph each argument of a call is. Other instructions that read or
// write an argument tell it for most. The rest follow the exporter's order: inputs as they are
// first read, and outputs as they are computed.
#pragma once

#include <etlens/analysis/join/node_sites.h>
#include <etlens/core/error.h>

namespace etlens {

struct CallGraph {
  std::vector<PlacedNode> nodes;  // Each after those that it reads.
  /// The graph's name for each argument of the call. An input that no node reads has none.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  /// The positions among the graph's inputs of the weights and the state that the call holds.
  std::vector<size_t> held;
};

class CallGraphs {
 public:
  /// Both must outlive it, and be of one export.
  CallGraphs(const Method& method, const MethodGraph& graph);

  /// Throws if the record does not tell all of it.
  const CallGraph& at(int32_t instruction) const;

 private:
  std::map<int32_t, std::variant<CallGraph, Error>> calls_;
};

}  // namespace etlens
