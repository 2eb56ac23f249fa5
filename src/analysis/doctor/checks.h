// The parts of `diagnose`. Each adds what it finds.
#pragma once

#include <etlens/analysis/annotate/model_overview.h>
#include <etlens/analysis/doctor/doctor.h>
#include <etlens/delegates/delegate_format.h>
#include <etlens/ops/operator_table.h>
#include <etlens/program/shared_state.h>

namespace etlens::doctoring {

using Findings = std::vector<Advice>;

struct Context {
  const ModelOverview& overview;
  const Build& build;
  SharedState shared;  // Empty without a program.
  /// Whether etlens compiled it for a delegate. Advice on upstream's exporter then does not apply.
  bool is_partitioned_by_etlens = false;

  /// Whether its calls were timed on ExecuTorch. etlens's executor has other kernels, and emulates
  /// delegates, so its times say nothing of a device.
  bool has_times(const MethodOverview& method) const {
    return method.latency && !build.trace->is_emulated;
  }

  /// ", or use `etlens compile`", with the target that keeps the program's delegates. Empty if no
  /// target does.
  std::string or_compile() const;

  /// "12.5 ms".
  std::string time_text(double time) const;
};

void check_speed(const Context& context, const MethodOverview& method, Findings& findings);
void check_delegation(const Context& context, const MethodOverview& method, Findings& findings);
void check_memory(const Context& context, Findings& findings);
void check_weights(const Context& context, Findings& findings);
void check_weight_values(const Context& context, const Model* exported, Findings& findings);
void check_trace(const Context& context, Findings& findings);

/// Also adds a finding for what a stock build lacks. There must be a program.
Requirements requirements_of(const Context& context, Findings& findings);

/// What to do about an operator of a delegated model that was left outside.
std::string fallback_remedy(const Context& context, const MethodOverview& method,
                            const OverviewNode& node);

/// " The compiler left it outside, because ...", or nothing if the record gives no reason.
std::string reason_text(const OverviewNode& node);

/// "`etlens compile --target NAME`".
std::string compile_command(const DelegateFormat& delegate_format);

/// Some nodes of one method, and the sums of their costs.
struct NodeSet {
  size_t count = 0;
  size_t costliest = 0;  // By time, or else by bytes.
  double time = 0;
  double share = 0;
  double flops = 0;
  double bytes = 0;           // Read and written.
  bool is_work_known = true;  // False if shapes vary, so that `flops` and `bytes` are unknown.

  void add(const MethodOverview& method, size_t node);
};

double share_of_call(double time, const MethodOverview& method);

/// `advice`, pointing at that node.
Advice at_node(Advice advice, const MethodOverview& method, size_t node);

/// "25.3%".
std::string percent_text(double share);

}  // namespace etlens::doctoring
