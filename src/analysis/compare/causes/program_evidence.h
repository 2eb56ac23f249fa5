// What a program's own file says about why an instruction went wrong.
#pragma once

#include <etlens/analysis/compare/causes/changed_weights.h>
#include <etlens/analysis/compare/replay/replay.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/program/lifetimes.h>

namespace etlens::comparing {

class ProgramEvidence {
 public:
  /// `method` is of the build's program. Both must outlive it.
  ProgramEvidence(const Build& build, const Method& method, std::vector<ChangedWeight> changed)
      : build_(build), method_(method), changed_weights_(std::move(changed)) {}

  const Method& method() const { return method_; }

  const std::vector<ChangedWeight>& changed_weights() const { return changed_weights_; }

  /// One that the step reads, or that went into its result since the last traced value. Null if
  /// there is none.
  const ChangedWeight* changed_weight(const CheckedStep& checked, size_t result) const;

  /// A write, by the memory plan, onto what the instruction reads; without one, onto an output.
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

}  // namespace etlens::comparing
