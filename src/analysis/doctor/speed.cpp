// Operators that are slow for the work that they do, and work that need not be done.
#include <etlens/analysis/doctor/checks.h>
#include <etlens/delegates/registry.h>

namespace etlens::doctoring {
namespace {

constexpr double kNotableShare = 0.05;
constexpr double kNotableSlowness = 4;

// For each node, whether its result follows from weights and literals alone.
std::vector<bool> constant_nodes(const MethodOverview& method) {
  std::vector<bool> is_constant;
  for (const OverviewNode& node : method.nodes) {
    const auto is_fixed = [&](const NodeEdge& edge) { return is_constant[edge.node]; };
    const bool reads_constants = std::ranges::all_of(node.inputs, is_fixed);
    const bool is_random = OperatorTable::built_in().describe(node.op).is_random;
    is_constant.push_back(method.has_edges && node.kind == OverviewNode::Kind::Operator &&
                          reads_constants && !is_random);
  }
  return is_constant;
}

// The constant nodes whose results could be stored without making the file much larger. That leaves
// out a quantized or narrow weight, which is widened at every call on purpose.
std::vector<bool> foldable_nodes(const MethodOverview& method, std::vector<bool> is_constant) {
  constexpr uint64_t kMostGrowth = 1 << 20;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    const Traits& traits = traits_of(node.op);
    const bool grows =
        node.bytes() > node.operand_bytes + (traits.is(Family::Cast) ? 0 : kMostGrowth);
    const auto is_folded = [&](const NodeEdge& edge) -> bool { return is_constant[edge.node]; };
    if (grows || traits.is(Family::Dequantize) || !std::ranges::all_of(node.inputs, is_folded)) {
      is_constant[i] = false;
    }
  }
  return is_constant;
}

void find_constant_work(const Context& context, const MethodOverview& method,
                        const std::vector<bool>& is_foldable, Findings& findings) {
  const bool is_timed = context.has_times(method);
  NodeSet repeated;
  uint64_t written = 0;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    if (!is_foldable[i] || !node.instruction || !node.backend.empty()) continue;
    repeated.add(method, i);
    written += node.bytes();
  }
  constexpr uint64_t kNotableBytes = 1 << 16;
  if (is_timed ? repeated.share < kNotableShare : written < kNotableBytes) return;
  findings.push_back(at_node(
      {.kind = "constant_work",
       .title = "Work on constants is repeated at every call",
       .evidence =
           format("Only weights and literals go into {}, {} {}. That writes {} in each call{}.",
                  counted(repeated.count, "operator"), repeated.count == 1 ? "a" : "above all",
                  OpName(method.nodes[repeated.costliest].op).base, byte_size(written),
                  is_timed ? ", and takes " + context.time_text(repeated.time) : ""),
       .remedy =
           context.is_partitioned_by_etlens
               ? "Compile without -O0, or compute it once and keep it as a buffer of the model."
               : format("Fold it ahead of time: export with "
                        "ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True){}.",
                        context.or_compile()),
       .share = is_timed ? std::optional(repeated.share) : std::nullopt},
      method, repeated.costliest));
}

// What the device has shown that it can do, in work per unit of time.
struct Rates {
  double flops = 0;
  double bytes = 0;
  std::string_view fastest_op;

  double time_for(const NodeSet& nodes) const {
    // Where nothing multiplies fast, a core still does an operation for each byte that it moves.
    return std::max(nodes.flops / std::max(flops, bytes), nodes.bytes / bytes);
  }
};

using ByOperator = std::map<std::pair<std::string_view, bool>, NodeSet>;  // And whether delegated.

Rates best_rates(const ByOperator& operators) {
  constexpr double kMeasurableShare = 0.0005;
  Rates best;
  for (const auto& [key, nodes] : operators) {
    if (!nodes.is_work_known || nodes.share < kMeasurableShare || nodes.time <= 0) continue;
    best.bytes = std::max(best.bytes, nodes.bytes / nodes.time);
    if (nodes.flops / nodes.time <= best.flops) continue;
    best.flops = nodes.flops / nodes.time;
    best.fastest_op = key.first;
  }
  return best;
}

// A trace alone gives no types.
bool may_be_float(const OverviewNode& node) {
  if (node.results.empty()) return true;
  const std::string& type = node.results.front().type;
  return type.empty() || type.starts_with("f32") || type.starts_with("f16");
}

// Such a kernel is what a delegate is elsewhere.
bool is_cortex_m(const OverviewNode& node) { return OpName(node.op).space == "cortex_m"; }

std::string remedy_for_slow(const Context& context, const MethodOverview& method,
                            const OverviewNode& node) {
  if (method.count_delegate_calls() > 0 || context.is_partitioned_by_etlens) {
    return fallback_remedy(context, method, node);
  }
  if (std::ranges::any_of(method.nodes, is_cortex_m)) {
    return "Write that line in operators that CortexMQuantizer quantizes, so that it runs on the "
           "Cortex-M kernels.";
  }
  if (!traits_of(node.op).is_product() || !may_be_float(node)) {
    return "If the trace is of the portable kernels or of a debug build, link the optimized "
           "kernels (EXECUTORCH_BUILD_KERNELS_OPTIMIZED) in a release build. Otherwise write that "
           "line in operators and dtypes that a delegate takes, or register a kernel for it.";
  }
  const DelegateFormat& offered = recommended_format();
  return format("Delegate it, with {}. In upstream's exporter, the partitioner is {}.",
                compile_command(offered), offered.facts.partitioner);
}

std::string rate_text(const Context& context, double per_unit, std::string_view what) {
  if (context.overview.unit == TimeUnit::Cycles)
    return format("{:.3g} {} per cycle", per_unit, what);
  return format("{:.3g} G{}/s", per_unit / 1e6, what);
}

bool has_finding_on(const Findings& findings, const MethodOverview& method, std::string_view op) {
  return std::ranges::any_of(findings, [&](const Advice& other) {
    return other.kind == "undelegated_operator" && other.method == method.name &&
           OpName(other.op).base == op;
  });
}

ByOperator timed_operators(const MethodOverview& method, const std::vector<bool>& is_constant) {
  ByOperator operators;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    const OverviewNode& node = method.nodes[i];
    // In a body, a node's time is of all its turns.
    if (node.timing && !node.body && !is_constant[i] && !traits_of(node.op).reads_part) {
      operators[{OpName(node.op).base, !node.backend.empty() || is_cortex_m(node)}].add(method, i);
    }
  }
  return operators;
}

bool is_slow(std::string_view op, const NodeSet& nodes, const Rates& best) {
  return nodes.is_work_known && best.bytes > 0 &&
         nodes.time >= kNotableSlowness * best.time_for(nodes) &&
         nodes.share >= (traits_of(op).is_product() ? 1 : 2) * kNotableShare;
}

// Whether the kernels do so little work that their time is mostly the overhead of the call.
bool is_tiny(const NodeSet& nodes) {
  constexpr double kLeastFlops = 1e4;
  return nodes.is_work_known && nodes.flops < kLeastFlops * static_cast<double>(nodes.count);
}

std::string speed_evidence(const Context& context, std::string_view op, const NodeSet& nodes,
                           const Rates& best) {
  std::string text = format("{} of it {} {}", counted(nodes.count, "call"),
                            nodes.count == 1 ? "takes" : "take", context.time_text(nodes.time));
  if (!nodes.is_work_known) return text + ".";
  text +=
      ", at " + (traits_of(op).is_product() ? rate_text(context, nodes.flops / nodes.time, "FLOP")
                                            : rate_text(context, nodes.bytes / nodes.time, "B"));
  if (!is_slow(op, nodes, best)) return text + ".";
  return traits_of(op).is_product() && best.flops >= best.bytes
             ? format("{}, while {} reaches {}.", text, best.fastest_op,
                      rate_text(context, best.flops, "FLOP"))
             : format("{}, while other operators move {}.", text,
                      rate_text(context, best.bytes, "B"));
}

void find_slow_operators(const Context& context, const MethodOverview& method,
                         const std::vector<bool>& is_constant, Findings& findings) {
  constexpr double kDominantShare = 0.25;
  const ByOperator operators = timed_operators(method, is_constant);
  const Rates best = best_rates(operators);
  const bool could_delegate =
      method.count_delegate_calls() == 0 && !context.is_partitioned_by_etlens;
  for (const auto& [key, nodes] : operators) {
    const auto [op, is_delegated] = key;
    if (is_delegated || is_tiny(nodes) || has_finding_on(findings, method, op)) continue;
    const bool lags = is_slow(op, nodes, best);
    if (!lags && !(could_delegate && traits_of(op).is_product() && nodes.share >= kDominantShare))
      continue;
    findings.push_back(at_node(
        {.kind = lags ? "slow_operator" : "not_delegated",
         .title = lags ? format("{} runs far below this device's rate", op)
                       : format("{} dominates, and nothing is delegated", op),
         .evidence =
             speed_evidence(context, op, nodes, best) + reason_text(method.nodes[nodes.costliest]),
         .remedy = remedy_for_slow(context, method, method.nodes[nodes.costliest]),
         .share = nodes.share},
        method, nodes.costliest));
  }
}

}  // namespace

void check_speed(const Context& context, const MethodOverview& method, Findings& findings) {
  const std::vector<bool> is_constant = constant_nodes(method);
  find_constant_work(context, method, foldable_nodes(method, is_constant), findings);
  if (context.has_times(method)) find_slow_operators(context, method, is_constant, findings);
}

}  // namespace etlens::doctoring
