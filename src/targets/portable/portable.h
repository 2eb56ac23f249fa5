// The passes that only the portable target has.
#pragma once

#include <etlens/ir/function.h>

namespace etlens::ir {

/// Picks, among equivalent forms, those that the stock runtime runs fast.
void choose_fast_forms(Function& function);

/// Throws if the stock runtime would reject or miscompute a call, or cannot take an input.
void require_right_on_stock(const Function& function);

}  // namespace etlens::ir
