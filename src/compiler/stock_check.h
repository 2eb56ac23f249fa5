#pragma once

#include <etlens/graph/model.h>

namespace etlens::compiler {

/// Throws if the stock runtime would reject or miscompute anything in a lowered model. The rules
/// lower around its faults, so this is for those that have no way round.
void require_right_on_stock(const Model& lowered);

}  // namespace etlens::compiler
