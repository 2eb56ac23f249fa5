#include <etlens/analysis/compare/descriptions.h>
#include <etlens/analysis/compare/ledger.h>
#include <etlens/analysis/compare/quantization_loss.h>

namespace etlens::comparing {

void Ledger::tie_last_row_to(const Lineage& lineage) {
  Entry& entry = entries_.back();
  entry.follows_fault = lineage.follows_fault;
  entry.birth = lineage.birth;
  entry.drift = lineage.drift;
}

size_t Ledger::add_suspect(Suspect suspect) {
  suspect.divergence.where = last_row().where;
  suspect.row = entries_.size() - 1;
  suspects_.push_back(std::move(suspect));
  return suspects_.size() - 1;
}

void Ledger::add_fault(ComparedRow row, Divergence divergence) {
  add_row(std::move(row), /*is_traced=*/true);
  add_suspect({.divergence = std::move(divergence), .is_confirmed = true});
}

bool Ledger::has_confirmed() const {
  return std::any_of(suspects_.begin(), suspects_.end(),
                     [](const Suspect& suspect) { return suspect.is_confirmed; });
}

CallResult Ledger::settle() && {
  settle_suspects();
  settle_rows();
  if (unplaced_ && result_.divergences.empty()) result_.divergences.push_back(*unplaced_);
  return std::move(result_);
}

void Ledger::settle_suspects() {
  for (Suspect& suspect : suspects_) {
    if (suspect.is_confirmed) {
      entries_[suspect.row].row.status = ComparedRow::Status::Wrong;
      if (result_.divergences.empty()) result_.reproduction = std::move(suspect.reproduction);
      result_.divergences.push_back(suspect.divergence);
    } else if (suspect.divergence.is_quantization_loss() && is_severe_loss(suspect)) {
      note(unconfirmed_loss_note(suspect.divergence, !result_.outputs.empty()));
    }
  }
}

void Ledger::settle_rows() {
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

bool Ledger::is_downstream(const Entry& entry) const {
  const auto is_confirmed = [&](SuspectId id) { return id && suspects_[*id].is_confirmed; };
  const ComparedRow& row = entry.row;
  const bool deviates =
      row.deviation && !(row.deviation->max_abs_error <= row.tolerance.value_or(0));
  return is_confirmed(entry.birth) ||
         (deviates && (entry.follows_fault || is_confirmed(entry.drift)));
}

}  // namespace etlens::comparing
