// Collects the rows and the findings of one call.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/analysis/compare/values/tracked_value.h>

namespace etlens::comparing {

/// Something that may be wrong with a call. A wrong result is confirmed at once. A NaN, a poor
/// quantization range or a drift from the reference model is confirmed only once it has done harm.
struct Anomaly {
  Divergence divergence;
  bool is_confirmed = false;
  size_t row = 0;
  std::optional<Reproduction> reproduction;

  // Of a NaN or an infinity.
  const Node* producer = nullptr;
  bool is_intended = false;  // The model spells it out, as a literal or in a weight.
  bool is_mask = false;      // All its non-finite elements are minus infinity.

  // Of a poor quantization range.
  double loss_db = 0;      // The signal-to-noise ratio that it leaves.
  bool is_severe = false;  // It is worth a note even if no output shows harm.

  bool has_cause(Cause::Kind kind) const {
    return divergence.cause && divergence.cause->kind == kind;
  }
};

using Anomalies = std::vector<Anomaly>;

struct CallResult {
  /// A row, and what decides its status once all anomalies are confirmed or not.
  struct PendingRow {
    ComparedRow row;
    bool is_traced = false;  // If not, the row is shown only if it is wrong.
    bool follows_fault = false;
    AnomalyId non_finite_source;
    AnomalyId drift_source;
  };

  // Filled as the call is replayed.
  std::vector<PendingRow> pending;
  Anomalies anomalies;                 // In the order of execution.
  std::optional<Divergence> unplaced;  // The first divergence that no operator is blamed for.
  std::vector<ComparedOutput> outputs;
  std::vector<std::string> notes;        // Shown only with this call's rows.
  std::vector<std::string> omissions;    // What could not be checked, and why. Always shown.
  bool has_evidence = false;             // Some result that depends on the inputs was checked.
  bool leaves_expected_outputs = false;  // The user gave some that could not be checked.

  /// All the outputs and those of the best reference, if both are known.
  struct MeasuredOutputs {
    std::string reference;
    std::vector<Value> expected;
    std::vector<Value> actual;
  };
  std::optional<MeasuredOutputs> measured;

  // Filled by `finish`.
  ComparedCall summary;
  std::vector<ComparedRow> rows;
  std::vector<Divergence> divergences;
  std::optional<Reproduction> reproduction;

  ComparedRow& last_row() { return pending.back().row; }

  /// Places the anomaly at the last row, and returns its id.
  size_t add_anomaly(Anomaly anomaly);

  /// Adds a confirmed anomaly, with a row of its own.
  void add_fault(const NodeRun& where, Divergence divergence);

  bool has_confirmed() const { return std::ranges::any_of(anomalies, &Anomaly::is_confirmed); }

  void finish();
};

}  // namespace etlens::comparing
