// Looks for why a result differs. Most suspicions are put to the test: the result is worked out
// again with the suspected change, and must then be the one that the run had.
#pragma once

#include <deque>

#include <etlens/analysis/compare/causes/program_evidence.h>

namespace etlens::comparing {

class CauseFinder {
 public:
  /// `evidence` is null without a program.
  CauseFinder(const ToleranceChecker& checker, ProgramEvidence* evidence, const NodeSites& sites)
      : checker_(checker), evidence_(evidence), sites_(sites) {}

  /// Call it with every step, after any question about that step.
  void remember(const CheckedStep& checked);

  /// For a result that differs. Only a cause that reproduces it.
  std::optional<Cause> proven_cause(const CheckedStep& checked, size_t result) const;

  /// That, or else one that the program points to.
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

  const ToleranceChecker& checker_;
  ProgramEvidence* evidence_;
  const NodeSites& sites_;
  std::deque<Written> recent_;  // Only without a program, so they are views of a trace.
};

}  // namespace etlens::comparing
