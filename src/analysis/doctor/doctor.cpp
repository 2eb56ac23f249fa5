#include <etlens/analysis/doctor/checks.h>
#include <etlens/analysis/doctor/doctor.h>
#include <etlens/analysis/inspect/call_shapes.h>
#include <etlens/core/progress.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

// The values have been compared anyway, and no saving matters more than a wrong result.
void add_divergence(const ModelOverview& overview, std::vector<Advice>& findings) {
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

auto recorded_reasons(const ModelOverview& overview, const Record* record) {
  std::map<std::string, std::vector<UndelegatedOperator>> by_method;
  for (const MethodOverview& method : overview.methods) {
    const auto* entry = record != nullptr ? record->find_method(method.name) : nullptr;
    if (entry == nullptr) continue;
    auto operators = undelegated_in(record->shared_graph(entry->graph_name)->graph);
    if (!operators.empty()) by_method[method.name] = std::move(operators);
  }
  return by_method;
}

// A share is of calls of one shape. What has none is said once.
void add_findings_on_speed(const doctoring::Context& context, const MethodOverview& method,
                           std::vector<Advice>& findings) {
  std::vector<Advice> found;
  check_delegation(context, method, found);
  check_speed(context, method, found);
  for (Advice& advice : found) {
    if (advice.share && !method.shapes.empty())
      advice.title += format(", in {}", with_shapes(method.name, method.shapes));
    const auto is_same = [&](const Advice& other) {
      return other.method == advice.method && other.title == advice.title &&
             other.node == advice.node;
    };
    if (std::ranges::none_of(findings, is_same)) findings.push_back(std::move(advice));
  }
}

bool has_our_blobs(const Program* program) {
  const auto is_ours = [](const Delegate& delegate) {
    return format_of(delegate.backend).is_from_etlens(delegate);
  };
  return program != nullptr && std::ranges::any_of(program->methods, [&](const Method& method) {
           return std::ranges::any_of(method.delegates, is_ours);
         });
}

}  // namespace

Diagnosis diagnose(const ModelOverview& overview, const Build& build, const Model* exported) {
  const Phase phase("diagnosing");
  Diagnosis diagnosis{.undelegated = recorded_reasons(overview, build.record)};
  const doctoring::Context context{
      overview, build, build.program != nullptr ? shared_state_of(*build.program) : SharedState(),
      !diagnosis.undelegated.empty() || has_our_blobs(build.program)};
  std::vector<Advice>& findings = diagnosis.findings;
  for (const MethodOverview& method : overview.methods) {
    add_findings_on_speed(context, method, findings);
    for (const MethodOverview& other : method.other_shapes) {
      if (context.has_times(other)) add_findings_on_speed(context, other, findings);
    }
  }
  if (build.program != nullptr) {
    check_memory(context, findings);
    check_weights(context, findings);
    diagnosis.requirements = requirements_of(context, findings);
  }
  check_weight_values(context, exported, findings);
  add_divergence(overview, findings);
  if (build.trace != nullptr) check_trace(context, findings);
  std::ranges::stable_sort(findings, [](const Advice& a, const Advice& b) {
    return std::tie(a.concern, b.share, b.bytes) < std::tie(b.concern, a.share, a.bytes);
  });
  return diagnosis;
}

}  // namespace etlens
