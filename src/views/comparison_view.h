// A comparison for people, for scripts and for spreadsheets.
#pragma once

#include <etlens/analysis/compare/comparison.h>
#include <etlens/views/table.h>

namespace etlens {

/// By default a long model shows the rows around its first divergence, or else its worst ones.
struct ComparisonView {
  std::optional<size_t> top;  // Shows this many of the worst rows; zero for all, in order.
  bool shows_all = false;
};

/// The verdict first, then the layers, the rows, the outputs and the notes.
std::string comparison_text(const Comparison& comparison, const ComparisonView& view,
                            const Terminal& terminal);

std::string comparison_json(const Comparison& comparison);

/// Every row, unrounded, under the names that JSON has. If only outputs were compared, the layers,
/// or without those the outputs.
Table comparison_table(const Comparison& comparison);

}  // namespace etlens
