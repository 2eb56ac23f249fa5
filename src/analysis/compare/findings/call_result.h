// The rows and suspects of one call. A row's status is settled only when the call has ended, as a
// suspect may be confirmed long after the rows that it spoils.
#pragma once

#include <etlens/analysis/compare/findings/anomaly.h>

namespace etlens::comparing {

struct CallResult {
  ComparedCall summary;
  std::vector<ComparedRow> rows;
  std::vector<Divergence> divergences;
  std::optional<Reproduction> reproduction;
  std::vector<ComparedOutput> outputs;
  std::vector<std::string> notes;
  bool has_evidence = false;             // Something that the run made of its inputs was checked.
  bool leaves_expected_outputs = false;  // The user gave some, and they could not be judged.
};

class CallResultBuilder {
 public:
  /// The row of a result that was not traced is shown only if it turns out to be wrong.
  void add_row(ComparedRow row, bool is_traced) { entries_.push_back({std::move(row), is_traced}); }
  ComparedRow& last_row() { return entries_.back().row; }

  /// The last row is downstream of whatever that lineage proves to come from.
  void tie_last_row_to(const PropagatedState& propagated);

  /// It is about the last row, and takes that one's place. Returns its id.
  size_t add_anomaly(Anomaly anomaly);

  /// A confirmed suspect, with a row of its own.
  void add_fault(ComparedRow row, Divergence divergence);

  /// A divergence that no operator is blamed for. Only the first is kept.
  void add_unplaced(Divergence divergence) {
    if (!unplaced_) unplaced_ = std::move(divergence);
  }

  void note_evidence() { result_.has_evidence = true; }
  void note_unchecked_output() { result_.leaves_expected_outputs = true; }

  Anomalies& anomalies() { return anomalies_; }
  bool has_confirmed() const;

  void add_output(ComparedOutput output) { result_.outputs.push_back(std::move(output)); }
  void note(std::string text) { result_.notes.push_back(std::move(text)); }

  CallResult finish() &&;

 private:
  // A row, and what may still change its status.
  struct Entry {
    ComparedRow row;
    bool is_traced = false;
    bool follows_fault = false;
    AnomalyId non_finite_source;
    AnomalyId drift_source;
  };

  void finish_anomalies();
  void finish_rows();
  bool is_downstream(const Entry& entry) const;

  std::vector<Entry> entries_;
  Anomalies anomalies_;
  std::optional<Divergence> unplaced_;
  CallResult result_;
};

}  // namespace etlens::comparing
