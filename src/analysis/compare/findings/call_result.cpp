#include <etlens/analysis/compare/findings/call_result.h>

namespace etlens::comparing {
namespace {

bool is_downstream(const CallResult::PendingRow& pending, const Anomalies& anomalies) {
  const auto is_confirmed = [&](AnomalyId id) { return id && anomalies[*id].is_confirmed; };
  const ComparedRow& row = pending.row;
  const bool deviates =
      row.deviation && !(row.deviation->max_abs_error <= row.tolerance.value_or(0));
  return is_confirmed(pending.non_finite_source) ||
         (deviates && (pending.follows_fault || is_confirmed(pending.drift_source)));
}

}  // namespace

size_t CallResult::add_anomaly(Anomaly anomaly) {
  anomaly.divergence.where = last_row().where;
  anomaly.row = pending.size() - 1;
  anomalies.push_back(std::move(anomaly));
  return anomalies.size() - 1;
}

void CallResult::add_fault(const NodeRun& where, Divergence divergence) {
  pending.push_back({.row = {where}, .is_traced = true});
  add_anomaly({.divergence = std::move(divergence), .is_confirmed = true});
}

void CallResult::finish() {
  using enum ComparedRow::Status;
  for (Anomaly& anomaly : anomalies) {
    if (anomaly.is_confirmed) {
      pending[anomaly.row].row.status = Wrong;
      if (divergences.empty()) reproduction = std::move(anomaly.reproduction);
      divergences.push_back(anomaly.divergence);
    } else if (anomaly.is_severe) {
      notes.push_back(
          format("{}: {}. {}", anomaly.divergence.where.node, anomaly.divergence.message,
                 outputs.empty() ? "To see whether that matters, pass the float model's .pt2."
                                 : "That may be part of the error in the outputs."));
    }
  }
  for (PendingRow& each : pending) {
    ComparedRow& row = each.row;
    if (row.status == Ok && is_downstream(each, anomalies)) row.status = Downstream;
    if (!each.is_traced && row.status != Wrong) continue;
    if (row.status != Skipped) ++(row.status == Unchecked ? summary.unchecked : summary.checked);
    rows.push_back(std::move(row));
  }
  if (unplaced && divergences.empty()) divergences.push_back(*unplaced);
  summary.diverges = !divergences.empty();
  pending.clear();
  anomalies.clear();
}

}  // namespace etlens::comparing
