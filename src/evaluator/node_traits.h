#pragma once

#include <etlens/graph/graph.h>
#include <etlens/ops/operator_table.h>

namespace etlens {

/// An operator's traits, as one node's arguments make them.
struct NodeTraits : Traits {
  /// Its result is random, uninitialized or in any order, so that no two runs need agree.
  bool is_unrepeatable = false;

  NodeTraits() = default;
  NodeTraits(const Node& node, const OperatorTable& operators);
};

/// An argument that is a literal number.
std::optional<double> number_argument(const Node& node, std::string_view name);

}  // namespace etlens
