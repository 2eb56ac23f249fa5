#include <set>

#include <etlens/analysis/doctor/checks.h>
#include <etlens/analysis/join/outline.h>
#include <etlens/delegates/registry.h>

namespace etlens::doctoring {

std::string Context::time_text(double time) const {
  return format(fmt::runtime(time < 1000 ? "{:.3g} {}" : "{:.0f} {}"), time,
                name_of(overview.unit));
}

std::string Context::or_compile() const {
  std::set<std::string_view> backends;
  for (const MethodOverview& method : overview.methods) {
    for (const OverviewNode& node : method.nodes) {
      if (!node.backend.empty()) backends.insert(node.backend);
    }
  }
  if (backends.empty()) return ", or use `etlens compile`";
  const DelegateFormat& used = format_of(*backends.begin());
  if (backends.size() > 1 || used.facts.target_name.empty()) return "";
  return ", or use " + compile_command(used);
}

std::string compile_command(const DelegateFormat& delegate_format) {
  return format("`etlens compile --target {}`", delegate_format.facts.target_name);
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

std::string percent_text(double share) { return format("{:.1f}%", 100 * share); }

}  // namespace etlens::doctoring
