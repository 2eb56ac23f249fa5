#pragma once

#include <etlens/analysis/diff/diff.h>
#include <etlens/views/table.h>

namespace etlens {

constexpr size_t kDefaultDiffRows = 20;

/// These two show at most `top` weights, and changes and layers of each method, or all for zero.
std::string diff_text(const BuildDiff& diff, const Terminal& terminal,
                      size_t top = kDefaultDiffRows);
std::string diff_markdown(const BuildDiff& diff, size_t top = kDefaultDiffRows);

/// "the size budget cannot be judged: ...", with the remedy.
std::string unjudged_text(const BudgetCheck& check);

std::string diff_json(const BuildDiff& diff);

/// A row for each figure, change, layer, weight and budget, with exact numbers.
Table diff_table(const BuildDiff& diff);

/// As JSON spells them: "inserted", "within_noise", "exceeded".
std::string name_of(GraphChange::Kind kind);
std::string name_of(SpeedVerdict verdict);
std::string name_of(BudgetCheck::Status status);

}  // namespace etlens
