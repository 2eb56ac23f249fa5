#include <etlens/analysis/doctor/doctor.h>
#include <etlens/analysis/doctor/examinations.h>
#include <etlens/core/progress.h>

namespace etlens {
namespace doctoring {

std::string Patient::time_text(double time) const {
  return format(fmt::runtime(time < 1000 ? "{:.3g} {}" : "{:.0f} {}"), time,
                name_of(overview.unit));
}

void NodeSet::add(const MethodOverview& method, size_t index) {
  const auto cost = [&](size_t each) {
    const OverviewNode& node = method.nodes[each];
    return std::pair(node.timing ? node.timing->settled : 0, node.bytes());
  };
  if (count++ == 0 || cost(index) > cost(costliest)) costliest = index;
  const OverviewNode& node = method.nodes[index];
  time += cost(index).first;
  share = share_of_call(time, method);
  is_work_known &= node.flops > 0;
  flops += node.flops;
  bytes += static_cast<double>(node.operand_bytes + node.bytes());
}

double share_of_call(double time, const MethodOverview& method) {
  return method.settled_latency > 0 ? time / method.settled_latency : 0;
}

Advice at_node(Advice advice, const MethodOverview& method, size_t index) {
  const OverviewNode& node = method.nodes[index];
  advice.method = method.name;
  advice.node_index = index;
  advice.node = node.name;
  advice.op = node.op;
  advice.module = node.module;
  advice.source = node.source.location();
  return advice;
}

std::string_view short_op(std::string_view op) {
  const size_t colon = op.rfind(':');
  if (colon != std::string_view::npos) return op.substr(colon + 1, op.find('.', colon) - colon - 1);
  // A trace alone gives "addmm.out".
  return std::count(op.begin(), op.end(), '.') < 2 ? op.substr(0, op.find('.'))
                                                   : base_name_of_op(op);
}

std::string percent_text(double share) { return format("{:.1f}%", 100 * share); }

}  // namespace doctoring

namespace {

// The values have been compared anyway, and no saving matters more than a wrong result.
void add_divergence(const Overview& overview, std::vector<Advice>& findings) {
  if (!overview.comparison || overview.comparison->divergences.empty()) return;
  const Divergence& first = overview.comparison->divergences.front();
  findings.push_back(
      {.concern = Advice::Concern::Correctness,
       .kind = "divergence",
       .title = "The results go wrong",
       .evidence = overview.comparison->verdict,
       .remedy = first.cause ? first.cause->message : "`etlens compare` shows each operator.",
       .method = overview.comparison->calls[first.call].method,
       .node = first.where.node,
       .op = first.where.op,
       .module = first.where.module,
       .source = first.where.source.location()});
}

}  // namespace

Diagnosis diagnose(const Overview& overview, const Build& build) {
  const Phase phase("diagnosing");
  const doctoring::Patient patient{overview, build};
  Diagnosis diagnosis;
  std::vector<Advice>& findings = diagnosis.findings;
  for (const MethodOverview& method : overview.methods) {
    examine_delegation(patient, method, findings);
    examine_speed(patient, method, findings);
  }
  if (build.program != nullptr) {
    examine_memory(patient, findings);
    examine_weights(patient, findings);
    diagnosis.requirements = requirements_of(patient, findings);
  }
  add_divergence(overview, findings);
  if (build.trace != nullptr) examine_trace(patient, findings);
  std::stable_sort(findings.begin(), findings.end(), [](const Advice& a, const Advice& b) {
    return std::tie(a.concern, b.share, b.bytes) < std::tie(b.concern, a.share, a.bytes);
  });
  return diagnosis;
}

}  // namespace etlens
