#pragma once

#include <etlens/core/op_name.h>
#include <etlens/ops/operator.h>

namespace etlens {

/// For an operator that graphs have but no kernel computes, an entry with nothing but its traits
/// and `is_random`. Null if it is unknown.
const Operator* find_composite(const OpName& name);

}  // namespace etlens
