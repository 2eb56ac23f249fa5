// Reasons to doubt a trace's times.
#include <etlens/analysis/doctor/checks.h>
#include <etlens/analysis/inspect/run_values.h>

namespace etlens::doctoring {
namespace {

void doubt(Findings& findings, std::string kind, std::string title, std::string evidence,
           std::string remedy, std::string method = {}) {
  findings.push_back({.concern = Advice::Concern::Trust,
                      .kind = std::move(kind),
                      .title = std::move(title),
                      .evidence = std::move(evidence),
                      .remedy = std::move(remedy),
                      .method = std::move(method)});
}

void check_runs(const Context& context, const MethodOverview& method, Findings& findings) {
  const std::vector<double>& times = method.call_times;
  if (times.size() == 1) {
    return doubt(findings, "one_run", format("The trace has only one call of {}", method.name),
                 "That call includes the warm-up, and says nothing of noise.",
                 "Call it ten times or more before saving the trace.", method.name);
  }
  const Distribution later = distribution_of({times.begin() + 1, times.end()});
  const Method* compiled =
      context.build.program != nullptr ? context.build.program->find_method(method.name) : nullptr;
  const auto has_shapes = [](const Run& run) { return !run.input_types.empty(); };
  if (method.starts_slowly && compiled != nullptr && compiled->has_dynamic_input() &&
      method.shapes.empty() && !context.build.trace->logs_tensors() &&
      std::ranges::none_of(context.build.trace->runs, has_shapes)) {
    doubt(findings, "slow_first_run", "The first call is much the slowest, or had larger inputs",
          format("It took {}, and the others {}. The trace does not tell their shapes. The shares "
                 "here leave it out.",
                 context.time_text(times.front()), context.time_text(later.p50)),
          "Trace with etlens's tracer and `log_input_shape`, which keeps calls of different shapes "
          "apart. `etlens inspect --skip 1` leaves the first out.",
          method.name);
  } else if (method.starts_slowly) {
    doubt(findings, "slow_first_run", "The first call is much the slowest",
          format("It took {}, and the others {}. The shares here leave it out, but other commands' "
                 "means do not.",
                 context.time_text(times.front()), context.time_text(later.p50)),
          "`etlens inspect --skip 1` leaves it out. In the app, make a call ahead of time, and "
          "then reset any state.",
          method.name);
  }
  constexpr size_t kFewestForSpread = 4;
  constexpr double kWideSpread = 0.4;
  const auto has_bodies = [](const OverviewNode& node) { return !node.bodies.empty(); };
  if (times.size() < kFewestForSpread || later.p90 - later.p10 <= kWideSpread * later.p50) return;
  const bool may_vary = std::ranges::any_of(method.nodes, has_bodies);
  doubt(findings, "high_variance", "The calls differ much in their time",
        format("After the first, a tenth take under {} and a tenth over {}.",
               context.time_text(later.p10), context.time_text(later.p90)),
        format("Unless their {} differ, trace on an idle, cool device, with a fixed clock speed.",
               may_vary ? "branches or inputs" : "inputs"),
        method.name);
}

// Why the times cannot be in the unit that they were read in, or nothing.
std::string unit_problem(const Context& context, const MethodOverview& method) {
  if (method.latency->max == 0) return "Every call takes no time at all.";
  if (context.overview.unit == TimeUnit::Cycles) return {};
  NodeSet timed;
  for (size_t i = 0; i < method.nodes.size(); ++i) {
    if (method.nodes[i].timing && method.nodes[i].backend.empty()) timed.add(method, i);
  }
  const double seconds = method.latency->avg / 1e3;
  const auto steps = static_cast<double>(std::max<size_t>(timed.count, 1));
  constexpr double kLeastSecondsPerStep = 2e-8;  // Reading a clock twice takes longer.
  constexpr double kMostSecondsPerStep = 600;
  constexpr double kMostFlopsPerSecond = 2e13;
  if (seconds / steps < kLeastSecondsPerStep || seconds / steps > kMostSecondsPerStep) {
    return format("A call of {} would take {}.", counted(static_cast<size_t>(steps), "operator"),
                  context.time_text(method.latency->avg));
  }
  if (timed.flops / seconds < kMostFlopsPerSecond) return {};
  return format("The CPU's kernels would reach {:.0f} TFLOP/s.", timed.flops / seconds / 1e12);
}

}  // namespace

void check_trace(const Context& context, Findings& findings) {
  const Trace& trace = *context.build.trace;
  if (trace.is_emulated) {
    return doubt(findings, "emulated_times", "The times are not a device's",
                 "etlens made this trace with its own executor, which has other kernels than "
                 "ExecuTorch and emulates delegates. So no finding rests on its times.",
                 "For advice on speed, trace the program on ExecuTorch, best on the device.");
  }
  for (const MethodOverview& method : context.overview.methods) {
    if (!method.latency) continue;
    if (const std::string problem = unit_problem(context, method); !problem.empty()) {
      doubt(findings, "wrong_unit", "The times cannot be right", problem,
            "Check that --source-unit is what the device's clock counts. If it does not run, give "
            "the runtime one, in et_pal_current_ticks.",
            method.name);
    }
    check_runs(context, method, findings);
  }
  if (trace.losses.events > 0 || trace.losses.runs > 0) {
    doubt(findings, "dropped_events", "The tracer dropped events",
          format("It lost {} and {}.", counted(trace.losses.events, "event"),
                 counted(trace.losses.runs, "whole run")),
          format("Give it a buffer of {} bytes.", trace.losses.buffer_bytes_needed));
  }
  if (std::ranges::any_of(trace.runs, logs_intermediates)) {
    doubt(findings, "values_logged", "Values were logged while timing",
          "Copying each result slows the operators, the cheap ones most.",
          "For times, trace again without a debug buffer.");
  }
}

}  // namespace etlens::doctoring
