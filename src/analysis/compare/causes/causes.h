// Looks for why a result is wrong. Most possible causes are tested: the result is computed again
// with that cause in effect, and must then equal the traced one.
#pragma once

#include <deque>

#include <etlens/analysis/compare/causes/changed_weights.h>
#include <etlens/analysis/compare/replay/replay.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/program/lifetimes.h>

namespace etlens::comparing {

/// What the program's own file says about why one of a method's instructions went wrong.
class ProgramEvidence {
 public:
  /// `method` is of the build's program. Both must outlive it.
  ProgramEvidence(const Build& build, const Method& method, std::vector<ChangedWeight> changed)
      : build_(build), method_(method), changed_weights_(std::move(changed)) {}

  const Method& method() const { return method_; }

  const std::vector<ChangedWeight>& changed_weights() const { return changed_weights_; }

  /// A changed weight that the step reads, or that went into its result since the last traced
  /// value. Null if there is none.
  const ChangedWeight* changed_weight(const CheckedStep& checked, size_t result) const;

  /// Whether the memory plan overwrites an operand of `reader`, or without a reader, an output.
  std::optional<Cause> overwrite_before(std::optional<int32_t> reader);

  bool has_state_without_value();

  /// In any method of the program.
  bool has_delegates() const;

 private:
  const MemoryUse& memory();

  const Build& build_;
  const Method& method_;
  std::vector<ChangedWeight> changed_weights_;
  MethodEvidence evidence_;
  std::optional<MemoryUse> memory_;  // Found on first use, with `evidence_`.
};

class CauseFinder {
 public:
  /// `evidence` is null without a program.
  CauseFinder(ToleranceChecker& checker, ProgramEvidence* evidence, const NodeSites& sites)
      : checker_(checker), evidence_(evidence), sites_(sites) {}

  /// Keeps the step's traced results, which may have overwritten an operand of a later step.
  void remember(const CheckedStep& checked);

  /// A cause that reproduces the wrong result.
  std::optional<Cause> proven_cause(const CheckedStep& checked, size_t result) const;

  /// A proven cause, or else one that the program or the derivation suggests.
  std::optional<Cause> likely_cause(const CheckedStep& checked, size_t result) const;

 private:
  struct Written {
    Tensor tensor;
    const Node* node = nullptr;
    int32_t instruction = 0;
  };
  struct WrongResult;

  Cause state_cause(const std::string& names, std::string_view start) const;
  std::optional<Cause> misread_input(const WrongResult& wrong) const;
  std::optional<Cause> dropped_state(const WrongResult& wrong) const;
  std::optional<Cause> faulty_backend(const CheckedStep& checked, size_t result) const;
  std::optional<Cause> overwritten_operand(const WrongResult& wrong) const;

  ToleranceChecker& checker_;
  ProgramEvidence* evidence_;
  const NodeSites& sites_;
  std::deque<Written> recent_;  // Kept only without a program. They are views into the trace.
};

}  // namespace etlens::comparing
