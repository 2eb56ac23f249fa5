// Finds which node of one build is which of another, without trusting names or indices.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace etlens {

/// What a node is recognised by. Any but `op` may be empty.
struct NodeSummary {
  std::string op;
  std::string form;  // Its shapes and settings.
  std::string module;
  std::string source;          // The text of its line, which outlasts edits elsewhere in the file.
  std::vector<size_t> inputs;  // The earlier nodes that it reads.
  bool is_operator = true;     // Not an input, an output or control flow.
};

/// For each node, its partner in the other graph. Partners have the same operator.
struct NodeMatching {
  std::vector<std::optional<size_t>> new_of_old;
  std::vector<std::optional<size_t>> old_of_new;
};

NodeMatching match_nodes(std::span<const NodeSummary> before, std::span<const NodeSummary> after);

/// The part of a module's path that survives renumbering.
std::string without_numbers(std::string path);

}  // namespace etlens
