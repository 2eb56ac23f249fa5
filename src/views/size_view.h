#pragma once

#include <etlens/analysis/size/size_summary.h>
#include <etlens/views/table.h>

namespace etlens {

std::string size_text(const SizeSummary& summary, const Terminal& terminal);
std::string size_json(const SizeSummary& summary);

/// For a spreadsheet: names and exact bytes, with no total.
Table size_table(const SizeSummary& summary);

}  // namespace etlens
