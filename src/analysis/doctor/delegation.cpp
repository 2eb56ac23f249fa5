// What a partitioner left out, and what that costs.

#include <etlens/analysis/doctor/checks.h>
#include <etlens/delegates/registry.h>

namespace etlens::doctoring {
namespace {

bool is_fallback(const OverviewNode& node) {
  return node.kind == OverviewNode::Kind::Operator && node.backend.empty() && node.instruction;
}

void find_costly_fallbacks(const Context& context, const MethodOverview& method,
                           Findings& findings) {
  constexpr double kDominantShare = 0.1;
  std::map<std::string_view, NodeSet> by_op;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    if (is_fallback(method.nodes[i])) by_op[OpName(method.nodes[i].op).base].add(method, i);
  }
  for (const auto& [op, nodes] : by_op) {
    if (nodes.share < kDominantShare) continue;
    findings.push_back(at_node(
        {.kind = "undelegated_operator",
         .title = format("{} is not delegated", op),
         .evidence =
             format("{} of it, outside the delegate, {} {} of {}.", counted(nodes.count, "call"),
                    nodes.count == 1 ? "takes" : "take", context.time_text(nodes.time),
                    context.time_text(method.settled_latency)),
         .remedy = fallback_remedy(method, method.nodes[nodes.costliest]),
         .share = nodes.share},
        method, nodes.costliest));
  }
}

// The undelegated nodes that lie after one delegate call and before another.
std::vector<size_t> splitting_nodes(const MethodOverview& method) {
  const std::vector<OverviewNode>& nodes = method.nodes;
  std::vector<bool> follows(nodes.size());
  std::vector<bool> precedes(nodes.size());
  const auto for_each_source = [&](size_t i, const auto& visit) {
    if (!method.has_edges && i > 0) visit(i - 1);
    for (const NodeEdge& edge : nodes[i].inputs) visit(edge.node);
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    for_each_source(i, [&](size_t source) {
      if (follows[source] || !nodes[source].backend.empty()) follows[i] = true;
    });
  }
  std::vector<size_t> splitting;
  for (size_t i = nodes.size(); i-- > 0;) {
    if (precedes[i] && follows[i] && is_fallback(nodes[i])) splitting.push_back(i);
    if (precedes[i] || !nodes[i].backend.empty()) {
      for_each_source(i, [&](size_t source) { precedes[source] = true; });
    }
  }
  return splitting;
}

void find_splits(const Context& context, const MethodOverview& method, size_t calls,
                 Findings& findings) {
  constexpr size_t kManyCalls = 4;
  constexpr size_t kMostListed = 5;
  const std::vector<size_t> splitting = splitting_nodes(method);
  if (calls < kManyCalls || splitting.empty()) return;
  std::map<std::string_view, NodeSet> by_op;
  NodeSet copies;
  for (const size_t node : splitting) {
    const std::string_view op = OpName(method.nodes[node].op).base;
    by_op[op].add(method, node);
    if (op.find("dim_order") != std::string_view::npos) copies.add(method, node);
  }
  std::vector<std::pair<std::string_view, NodeSet>> ranked(by_op.begin(), by_op.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const auto& each) { return each.second.count; });
  const size_t unlisted = ranked.size() - std::min(ranked.size(), kMostListed);
  ranked.resize(ranked.size() - unlisted);

  double time = copies.time;
  for (const NodeGroup& group : method.groups) time += group.overhead ? group.overhead->settled : 0;
  const bool is_measured = context.has_times(method) && time > 0;
  const auto listed = [](const auto& entry) {
    return format("{} ({})", entry.first, entry.second.count);
  };
  findings.push_back(at_node(
      {.kind = "many_delegate_calls",
       .title = format("The model is split into {} delegate calls", calls),
       .evidence =
           format("Between them lie {}{}.{}", join(ranked, ", ", listed),
                  unlisted > 0 ? format(" and {}", counted(unlisted, "other operator")) : "",
                  is_measured ? format(" Entering and leaving the calls, with their layout "
                                       "copies, takes {}.",
                                       context.time_text(time))
                              : ""),
       .remedy =
           "Write those operators in ones that the backend takes, the commonest first, so that "
           "the calls around them merge.",
       .share = is_measured ? std::optional(share_of_call(time, method)) : std::nullopt},
      method, ranked.front().second.costliest));
}

}  // namespace

std::string fallback_remedy(const MethodOverview& method, const OverviewNode& node) {
  const auto delegated = std::ranges::find_if(method.nodes, [](const OverviewNode& each) {
    return !format_of(each.backend).facts.backend.empty();
  });
  const auto uses = [&](std::string_view op) {
    return std::ranges::any_of(
        method.nodes, [&](const OverviewNode& other) { return OpName(other.op).base == op; });
  };
  const bool gives_float32 = !node.results.empty() && node.results[0].type.starts_with("f32");
  return format_of(delegated != method.nodes.end() ? delegated->backend : "")
      .remedy_for_fallback({OpName(node.op).base, gives_float32, method.has_edges, uses});
}

void check_delegation(const Context& context, const MethodOverview& method, Findings& findings) {
  const size_t calls = method.count_delegate_calls();
  if (calls == 0) return;
  if (context.has_times(method)) find_costly_fallbacks(context, method, findings);
  find_splits(context, method, calls, findings);
}

}  // namespace etlens::doctoring
