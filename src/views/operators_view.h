#pragma once

#include <string>

#include <etlens/ops/operator_table.h>

namespace etlens {

/// The table's operators, in Markdown. docs/operators.md is this, for the built-in table.
std::string operators_markdown(const OperatorTable& table);
std::string operators_json(const OperatorTable& table);

}  // namespace etlens
