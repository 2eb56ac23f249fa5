// The parts of `diagnose`. Each adds what it finds.
#pragma once

#include <etlens/analysis/overview/overview.h>

namespace etlens::doctoring {

using Findings = std::vector<Advice>;

struct Patient {
  const Overview& overview;
  const Build& build;

  /// "12.5 ms".
  std::string time_text(double time) const;
};

void examine_speed(const Patient& patient, const MethodOverview& method, Findings& findings);
void examine_delegation(const Patient& patient, const MethodOverview& method, Findings& findings);
void examine_memory(const Patient& patient, Findings& findings);
void examine_weights(const Patient& patient, Findings& findings);
void examine_trace(const Patient& patient, Findings& findings);

/// Also adds a finding for what a stock build lacks. There must be a program.
Requirements requirements_of(const Patient& patient, Findings& findings);

/// Some nodes of one method, and the sums of their costs.
struct NodeSet {
  size_t count = 0;
  size_t costliest = 0;  // By time, or else by bytes.
  double time = 0;
  double share = 0;
  double flops = 0;
  double bytes = 0;           // Read and written.
  bool is_work_known = true;  // Those two are not, where shapes vary from call to call.

  void add(const MethodOverview& method, size_t node);
};

double share_of_call(double time, const MethodOverview& method);

/// `advice`, pointing at that node.
Advice at_node(Advice advice, const MethodOverview& method, size_t node);

/// "addmm", from "aten.addmm.default" or "aten::addmm.out".
std::string_view short_op(std::string_view op);

/// "25.3%".
std::string percent_text(double share);

}  // namespace etlens::doctoring
