// Calls one kernel of ExecuTorch's own runtime.
#pragma once

#include <optional>
#include <vector>

#include <etlens/ops/evaluate.h>

namespace etlens {

/// `like` has the type of each result. Nothing if the kernel reports a failure. It may also abort.
std::optional<std::vector<Value>> call_on_stock(const Operator& op,
                                                const std::vector<Operand>& operands,
                                                const std::vector<Value>& like);

}  // namespace etlens
