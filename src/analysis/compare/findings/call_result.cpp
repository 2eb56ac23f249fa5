#include <etlens/analysis/compare/findings/call_result.h>
#include <etlens/analysis/compare/findings/messages.h>
#include <etlens/analysis/compare/findings/quantization_loss.h>

namespace etlens::comparing {

void CallResultBuilder::tie_last_row_to(const PropagatedState& propagated) {
  Entry& entry = entries_.back();
  entry.follows_fault = propagated.follows_fault;
  entry.non_finite_source = propagated.non_finite_source;
  entry.drift_source = propagated.drift_source;
}

size_t CallResultBuilder::add_anomaly(Anomaly anomaly) {
  anomaly.divergence.where = last_row().where;
  anomaly.row = entries_.size() - 1;
  anomalies_.push_back(std::move(anomaly));
  return anomalies_.size() - 1;
}

void CallResultBuilder::add_fault(ComparedRow row, Divergence divergence) {
  add_row(std::move(row), /*is_traced=*/true);
  add_anomaly({.divergence = std::move(divergence), .is_confirmed = true});
}

bool CallResultBuilder::has_confirmed() const {
  return std::any_of(anomalies_.begin(), anomalies_.end(),
                     [](const Anomaly& anomaly) { return anomaly.is_confirmed; });
}

CallResult CallResultBuilder::finish() && {
  finish_anomalies();
  finish_rows();
  if (unplaced_ && result_.divergences.empty()) result_.divergences.push_back(*unplaced_);
  return std::move(result_);
}

void CallResultBuilder::finish_anomalies() {
  for (Anomaly& anomaly : anomalies_) {
    if (anomaly.is_confirmed) {
      entries_[anomaly.row].row.status = ComparedRow::Status::Wrong;
      if (result_.divergences.empty()) result_.reproduction = std::move(anomaly.reproduction);
      result_.divergences.push_back(anomaly.divergence);
    } else if (anomaly.divergence.is_quantization_loss() && is_severe_loss(anomaly)) {
      note(unconfirmed_loss_note(anomaly.divergence, !result_.outputs.empty()));
    }
  }
}

void CallResultBuilder::finish_rows() {
  using Status = ComparedRow::Status;
  for (Entry& entry : entries_) {
    ComparedRow& row = entry.row;
    if (row.status == Status::Ok && is_downstream(entry)) row.status = Status::Downstream;
    if (!entry.is_traced && row.status != Status::Wrong) continue;
    if (row.status != Status::Skipped) {
      ++(row.status == Status::Unchecked ? result_.summary.unchecked : result_.summary.checked);
    }
    result_.rows.push_back(std::move(row));
  }
}

bool CallResultBuilder::is_downstream(const Entry& entry) const {
  const auto is_confirmed = [&](AnomalyId id) { return id && anomalies_[*id].is_confirmed; };
  const ComparedRow& row = entry.row;
  const bool deviates =
      row.deviation && !(row.deviation->max_abs_error <= row.tolerance.value_or(0));
  return is_confirmed(entry.non_finite_source) ||
         (deviates && (entry.follows_fault || is_confirmed(entry.drift_source)));
}

}  // namespace etlens::comparing
