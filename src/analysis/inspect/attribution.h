// What part of the model an event or an instruction is.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/graph/debug_map.h>
#include <etlens/graph/graph.h>

namespace etlens {

class DelegateFormat;
class MethodGraph;

/// Each field stays empty unless the files at hand tell it.
struct Attribution {
  std::string op;  // The node's operator, or else the kernel's name.
  std::string backend;
  DebugHandles handles;
  std::vector<const Node*> nodes;  // All under `handles`, as upstream lists them.
  const Node* node = nullptr;      // The one that the instruction computes.
  std::optional<std::string> module;
  SourceLine source;
  std::optional<Mapping> mapping;  // For an event inside a call with layers, as is the next.
  std::optional<size_t> layer;     // In its payload.
};

/// What part of the model each instruction of a compiled method is.
struct MethodAttribution {
  std::vector<Attribution> instructions;
  std::shared_ptr<const MethodGraph> graph;  // Owns the nodes. Null if the record lacks the method.
};

}  // namespace etlens
