// What a partitioner left out, and what that costs.

#include <etlens/analysis/doctor/checks.h>
#include <etlens/delegates/registry.h>

namespace etlens::doctoring {
namespace {

bool is_fallback(const OverviewNode& node) {
  return node.kind == OverviewNode::Kind::Operator && node.backend.empty() && node.instruction;
}

const DelegateFormat& format_in(const MethodOverview& method) {
  const auto delegated = std::ranges::find_if(method.nodes, [](const OverviewNode& each) {
    return !format_of(each.backend).facts.backend.empty();
  });
  return format_of(delegated != method.nodes.end() ? delegated->backend : "");
}

// Our compiler keeps these outside by design: size arithmetic, updates of state, views, and the
// copies out of a branch.
bool is_outside_by_design(const Context& context, const OverviewNode& node) {
  const Traits& traits = traits_of(node.op);
  return context.is_partitioned_by_etlens &&
         (traits.is(Family::Scalar, Family::Scatter) ||
          (traits.is(Family::Reshape, Family::Copy) && node.undelegated_reason.empty()));
}

// The first remedy for an upstream program whose operator our own target takes; otherwise empty.
std::string offer_to_compile(const Context& context, const MethodOverview& method,
                             std::string_view op) {
  const DelegateFormat& used = format_in(method);
  if (context.is_partitioned_by_etlens || !used.target_takes(op)) return "";
  return format(
      "Compile the export with {}, which as a rule delegates {}. With upstream's exporter: ",
      compile_command(used), op);
}

void add_fallback(const Context& context, const MethodOverview& method, const NodeSet& nodes,
                  const std::string& cost, Findings& findings) {
  const OverviewNode& costliest = method.nodes[nodes.costliest];
  findings.push_back(at_node(
      {.kind = "undelegated_operator",
       .title = format("{} is not delegated", OpName(costliest.op).base),
       .evidence = format("{} of it, outside the delegate, {} {}.{}", counted(nodes.count, "call"),
                          nodes.count == 1 ? "takes" : "take", cost, reason_text(costliest)),
       .remedy = fallback_remedy(context, method, costliest),
       .share = context.has_times(method) ? std::optional(nodes.share) : std::nullopt},
      method, nodes.costliest));
}

void find_costly_fallbacks(const Context& context, const MethodOverview& method,
                           Findings& findings) {
  constexpr double kDominantShare = 0.1;
  constexpr double kCallOverheadMs = 0.01;  // A delegate would not do less work than this faster.
  std::map<std::string_view, NodeSet> by_op;
  double flops = 0;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    flops += node.flops;
    if (is_fallback(node)) by_op[OpName(node.op).base].add(method, i);
  }
  for (const auto& [op, nodes] : by_op) {
    const OverviewNode& costliest = method.nodes[nodes.costliest];
    if (context.has_times(method)) {
      const bool is_brief = context.is_partitioned_by_etlens &&
                            nodes.time < kCallOverheadMs * static_cast<double>(nodes.count);
      if (nodes.share < kDominantShare || is_brief) continue;
      add_fallback(context, method, nodes,
                   format("{} of {}", context.time_text(nodes.time),
                          context.time_text(method.settled_latency)),
                   findings);
    } else if (!costliest.undelegated_reason.empty() && traits_of(costliest.op).is_product() &&
               nodes.flops > kDominantShare * flops) {
      add_fallback(context, method, nodes, percent_text(nodes.flops / flops) + " of the arithmetic",
                   findings);
    }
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

// How many times the method must leave the delegate to update state, whatever else is delegated.
size_t cuts_for_updates(const MethodOverview& method) {
  struct Path {
    size_t cuts = 0;
    bool is_in_call = false;
    auto operator<=>(const Path&) const = default;  // NOLINT(modernize-use-nullptr)
  };
  std::vector<Path> longest(method.nodes.size());
  size_t most = 0;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    Path& path = longest[i];
    if (!method.has_edges && i > 0) path = longest[i - 1];
    for (const NodeEdge& edge : node.inputs) path = std::max(path, longest[edge.node]);
    if (!node.backend.empty()) {
      path.is_in_call = true;
      most = std::max(most, path.cuts);
    } else if (path.is_in_call && traits_of(node.op).is(Family::Scatter)) {
      path = {path.cuts + 1, false};
    }
  }
  return most;
}

void find_splits(const Context& context, const MethodOverview& method, size_t calls,
                 Findings& findings) {
  constexpr size_t kManyCalls = 4;
  constexpr size_t kMostListed = 5;
  std::vector<size_t> splitting = splitting_nodes(method);
  std::erase_if(splitting,
                [&](size_t node) { return is_outside_by_design(context, method.nodes[node]); });
  const size_t unavoidable = context.is_partitioned_by_etlens ? cuts_for_updates(method) : 0;
  if (calls < kManyCalls + unavoidable || splitting.empty()) return;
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
  std::string offer;
  for (const auto& entry : ranked) {
    if (offer.empty()) offer = offer_to_compile(context, method, entry.first);
  }
  findings.push_back(at_node(
      {.kind = "many_delegate_calls",
       .title = format("The model is split into {} delegate calls", calls),
       .evidence =
           format("Between them lie {}{}.{}{}", join(ranked, ", ", listed),
                  unlisted > 0 ? format(" and {}", counted(unlisted, "other operator")) : "",
                  reason_text(method.nodes[ranked.front().second.costliest]),
                  is_measured ? format(" Entering and leaving the calls, with their layout "
                                       "copies, takes {}.",
                                       context.time_text(time))
                              : ""),
       .remedy =
           offer +
           "Write those operators in ones that the backend takes, the commonest first, so that "
           "the calls around them merge.",
       .share = is_measured ? std::optional(share_of_call(time, method)) : std::nullopt},
      method, ranked.front().second.costliest));
}

}  // namespace

std::string reason_text(const OverviewNode& node) {
  if (node.undelegated_reason.empty()) return "";
  return format(" The compiler left {} outside, because {}.", OpName(node.op).base,
                node.undelegated_reason);
}

std::string fallback_remedy(const Context& context, const MethodOverview& method,
                            const OverviewNode& node) {
  const std::string_view op = OpName(node.op).base;
  const auto uses = [&](std::string_view wanted) {
    return std::ranges::any_of(
        method.nodes, [&](const OverviewNode& other) { return OpName(other.op).base == wanted; });
  };
  const bool gives_float32 = !node.results.empty() && node.results[0].type.starts_with("f32");
  const bool is_ours = context.is_partitioned_by_etlens;
  return offer_to_compile(context, method, op) +
         format_in(method).remedy_for_fallback(
             {op, gives_float32, method.has_edges, uses, is_ours}) +
         (is_ours && context.build.record == nullptr ? " The record says why it is outside." : "");
}

void check_delegation(const Context& context, const MethodOverview& method, Findings& findings) {
  const size_t calls = method.count_delegate_calls();
  if (calls == 0 && !context.is_partitioned_by_etlens) return;
  find_costly_fallbacks(context, method, findings);
  find_splits(context, method, calls, findings);
}

}  // namespace etlens::doctoring
