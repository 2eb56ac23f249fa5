// A limit on the new build: absolute, as in "12MB", or relative to the old one, as in "+5%".
#pragma once

#include <etlens/analysis/diff/diff.h>

namespace etlens {

/// "size", "arena" or "latency".
std::string_view name_of(BudgetCheck::Subject subject);

class Budget {
 public:
  /// Throws if the text is no budget for that subject.
  Budget(BudgetCheck::Subject subject, std::string text);

  /// One check for the size, and otherwise one for each method. Throws if there can be none.
  /// `noise` is the fraction by which the machine's speed may differ between the traces.
  std::vector<BudgetCheck> check(const BuildDiff& diff, double noise) const;

  /// For a latency budget: whether more turns could hardly change its verdict.
  bool is_decided_by(const TurnTimes& turns) const;

 private:
  bool read(std::string_view text);
  template <class T>
  BudgetCheck check_figure(const OldAndNew<T>& figure, const std::string& method) const;
  BudgetCheck check_size(const BuildDiff& diff) const;
  BudgetCheck check_latency(const BuildDiff& diff, const std::string& method,
                            const LatencyDiff& latency, double noise) const;

  BudgetCheck::Subject subject_;
  std::string text_;
  double amount_ = 0;  // Bytes, milliseconds, cycles or percent.
  bool is_relative_ = false;
  bool is_percent_ = false;
  bool counts_cycles_ = false;
};

}  // namespace etlens
