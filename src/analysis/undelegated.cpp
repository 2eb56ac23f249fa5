#include <etlens/analysis/undelegated.h>

namespace etlens {

std::vector<UndelegatedOperator> undelegated_in(const Graph& lowered) {
  std::vector<UndelegatedOperator> found;
  lowered.for_each_node([&](const Node& node, const Graph&) {
    const Origin& origin = node.origin;
    if (origin.undelegated_reason.empty()) return;
    found.push_back({node.op, node.name, std::string(origin.module()), origin.source().location(),
                     origin.undelegated_reason});
  });
  return found;
}

}  // namespace etlens
