// What a program's own file says about why an instruction went wrong.
#pragma once

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/replay.h>
#include <etlens/analysis/memory/evidence.h>
#include <etlens/program/lifetimes.h>

namespace etlens::comparing {

struct ChangedWeight {
  const Fact* operand = nullptr;
  Tensor in_program;
  Mismatch mismatch;
  Cause cause;
};

class ProgramEvidence {
 public:
  /// `method` is of the build's program. Both must outlive it.
  ProgramEvidence(const Build& build, const Method& method) : build_(build), method_(method) {}

  const Method& method() const { return method_; }

  /// An operand that the record and the program's constants give differently.
  std::optional<ChangedWeight> changed_weight(const CheckedStep& checked, const Judge& judge) const;

  /// A write, by the memory plan, onto what the instruction reads; without one, onto an output.
  std::optional<Cause> overwrite_before(std::optional<int32_t> reader);

  bool has_state_without_value();

 private:
  std::vector<Tensor> constants_read_at(const NodeSite& site) const;
  const MemoryUse& memory();

  const Build& build_;
  const Method& method_;
  MethodEvidence evidence_;
  std::optional<MemoryUse> memory_;  // Found on first use, with `evidence_`.
};

/// A constant operand that is none of `constants`, though one of those has its type.
std::optional<ChangedWeight> find_changed_weight(std::span<Fact* const> operands,
                                                 std::vector<Tensor> constants, const Judge& judge);

}  // namespace etlens::comparing
