// Joins a method's instructions with the nodes of its edge graph.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <etlens/analysis/join/body_alignment.h>
#include <etlens/formats/etrecord/etrecord_reader.h>

namespace etlens {

struct JoinedInstruction {
  DebugHandles handles;  // Empty for the scaffolding of control flow.
  /// The one node that it computes, where a handle stands for several; for scaffolding, the cond or
  /// loop. Null for a delegate call of several nodes.
  PlacedNode node;
  bool is_named_alike = false;  // The kernel is that node's operator, not a part of it.
};

using JoinedInstructions = std::map<int32_t, JoinedInstruction>;

/// Whether the node's first result can have the sizes of the instruction's. True if either is
/// unknown.
bool has_result_like(const PlacedNode& placed, const OutlinedInstruction& instruction);

/// One method of a record, indexed by debug handle.
class MethodGraph {
 public:
  MethodGraph(const Record& record, const Record::MethodEntry& method);
  MethodGraph(const MethodGraph&) = delete;
  MethodGraph& operator=(const MethodGraph&) = delete;

  const std::string& name() const { return name_; }
  const ExportedGraph& exported() const { return *exported_; }
  const DebugMap& debug_map() const { return debug_map_; }

  /// Every operator under each of the handles, in order, those in bodies included.
  std::vector<PlacedNode> nodes_of(const DebugHandles& handles) const;

  /// Those of an instruction, each once, in the order in which the exporter listed their handles.
  std::vector<PlacedNode> nodes_of_call(int32_t instruction) const;
  /// The node that reads a node's first result, or null if that value has other uses too.
  const PlacedNode* only_reader(const PlacedNode& placed) const;

  /// An instruction for which no node is found is left out. If the search was given up, `notes`
  /// gets a sentence on that.
  JoinedInstructions join(const Outline& outline, std::vector<std::string>* notes = nullptr) const;

 private:
  std::string name_;
  std::shared_ptr<const ExportedGraph> exported_;
  DebugMap debug_map_;
  std::unordered_map<int64_t, std::vector<PlacedNode>> nodes_by_handle_;
  // Filled on first use. A reader without a node is an output.
  mutable std::once_flag readers_found_;
  mutable std::map<std::pair<const Graph*, std::string_view>, std::vector<PlacedNode>> readers_;
};

}  // namespace etlens
